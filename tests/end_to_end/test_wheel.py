"""pip install, into a new virtual environment from which the checkout cannot be seen."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT
from manual import examples

pytestmark = pytest.mark.unsanitized

# Run in a mount namespace. Python 3.9 is in the checkout, and so gets another path first.
HIDE_CHECKOUT = """
mkdir -p python; mount --bind "$1/build/oldest-python" python; mount -t tmpfs none "$1"
export PATH=$PWD/path; unset PYTHONPATH
"""
# Neither a compiler, nor conda, nor another Python.
SYSTEM_PROGRAMS = "awk bash cat dirname env git grep head mkdir nproc rm sed sh sort tr uname"


def without_checkout(lab, commands):
    if not (lab.folder / "path").exists():
        (lab.folder / "path").mkdir()
        for name in SYSTEM_PROGRAMS.split():
            (lab.folder / "path" / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
    return lab.shell('unshare -rm bash -ec "$1" - "$2" 2>&1', HIDE_CHECKOUT + commands, ROOT)


def expect_it_to_work(lab, requirement):
    without_checkout(lab, f"python/bin/python -m venv venv; venv/bin/pip install '{requirement}'")
    (lab.folder / "example.py").write_text(examples("README", "python")[0])
    assert "Best: loss" in without_checkout(lab, "venv/bin/python example.py")
    (experiment,) = lab.folder.glob("tune_results/*")
    without_checkout(lab, f"venv/bin/tune resume {experiment} --set iteration_budget=300")
    without_checkout(lab, f"venv/bin/python -m tune report {experiment}")

    commands = without_checkout(lab, "venv/bin/tune init mine").partition("To run it:")[2]
    assert f"{lab.folder}/venv/bin/tune run" in commands
    assert "Best: loss" in without_checkout(lab, commands)

    lab.configure({"script": ["sh", "-c", "echo score: 1"]}, program=None)
    assert "Best: score 1" in without_checkout(lab, "venv/bin/tune run config.json")
    for command in ("run config.json --set trainable=ppo --dir rl", "init --language cpp cpp"):
        assert "run tools/setup" in without_checkout(lab, f"! venv/bin/tune {command}")


def test_the_wheel(lab):
    lab.shell('"$1/tools/wheel"', ROOT)
    wheel = Path(shutil.copy(next(ROOT.glob("build/dist/*.whl")), lab.folder))
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    expect_it_to_work(lab, wheel)
    # A library would be looked for in a folder of the machine that built it.
    (program,) = lab.folder.glob("venv/lib/*/site-packages/tune/_engine/bin/tune")
    assert "PATH" not in lab.shell('x86_64-conda-linux-gnu-readelf -d "$1"', program)

    (lab.folder / "python").rmdir()
    (lab.folder / "python").symlink_to(ROOT / "build/oldest-python")
    (lab.folder / "typed.py").write_text("import tune\ntune.run('noop').best().trial + ''\n")
    check = ["-m", "mypy", "--python-executable=venv/bin/python", "--cache-dir=/dev/null"]
    errors = lab.finish(lab.spawn(sys.executable, *check, "typed.py"), status=1).stdout
    assert 'Unsupported operand types for + ("int" and "str")' in errors


@pytest.mark.full
def test_a_git_url_on_a_machine_with_only_python(lab, repository):
    expect_it_to_work(lab, f"git+file://{repository}")
