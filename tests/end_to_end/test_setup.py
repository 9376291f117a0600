"""Which libtorch `tools/setup` chooses."""

import pytest
from harness import ROOT

NVIDIA_SMI = """#!/bin/sh
case $1 in
  --query-gpu=compute_cap) printf '%s\\n' {cards} ;;
  *) echo '| NVIDIA-SMI 580.1   Driver Version: 580.1   CUDA Version: {driver} |' ;;
esac
"""
LOGIN_NODE, H100, V100_AND_A100 = None, ("13.0", "9.0"), ("13.0", "8.0 7.0")


def choose(lab, machine, asked, installed, status=0):
    script = NVIDIA_SMI.format(driver=machine[0], cards=machine[1]) if machine else "exit 9"
    (lab.folder / "nvidia-smi").write_text(script)
    (lab.folder / "nvidia-smi").chmod(0o755)
    lab.environment["PATH"] = f"{lab.folder}:{lab.environment['PATH']}"
    chooser = ROOT / "tools/environment/choose_libtorch"
    return lab.finish(lab.spawn(chooser, asked, installed), status)


@pytest.mark.parametrize(
    ("machine", "asked", "installed", "chosen"),
    [
        (LOGIN_NODE, "", "", "cpu"),
        (H100, "", "", "13.0"),
        (V100_AND_A100, "", "", "12.9"),
        (("12.4", "9.0"), "", "", "12.9"),
        (LOGIN_NODE, "cuda", "", "12.9"),
        (H100, "12.9", "13.0", "12.9"),
        (H100, "cuda", "cpu", "13.0"),
        (V100_AND_A100, "cuda", "13.0", "12.9"),
        (H100, "cpu", "13.0", "cpu"),
        # Another machine keeps what is installed.
        (H100, "", "12.9", "12.9"),
        (H100, "", "cpu", "cpu"),
        (LOGIN_NODE, "", "13.0", "13.0"),
        (LOGIN_NODE, "cuda", "13.0", "13.0"),
    ],
)
def test_the_choice_follows_the_driver_and_the_oldest_card(lab, machine, asked, installed, chosen):
    finished = choose(lab, machine, asked, installed)
    assert (finished.stdout, finished.stderr) == (f"{chosen}\n", "")


def test_a_build_that_cannot_run_here_is_kept_and_the_cure_is_named(lab):
    finished = choose(lab, V100_AND_A100, "", "13.0")
    assert finished.stdout == "13.0\n"
    assert "compute capability 7.0. Run tools/setup --cuda=12.9" in finished.stderr


def test_a_driver_that_is_too_old_is_an_error(lab):
    assert "Update the driver" in choose(lab, ("11.8", "8.0"), "", "", status=1).stderr
