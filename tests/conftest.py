import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, Lab


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the folder with bin/ and tests/")
    parser.addoption("--data", help="the folder of reference data")
    parser.addoption("--full", action="store_true", help="run the long tests too")
    parser.addoption("--sanitized", action="store_true", help="the build has sanitizers")


def pytest_configure(config):
    # Under nohup, tune would inherit an ignored SIGHUP. A handler is not inherited.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    # So it is with SIGINT in a shell's background job.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.closing_lines = []


def pytest_terminal_summary(terminalreporter, config):
    for line in config.closing_lines:
        terminalreporter.write_line(line)


def pytest_collection_modifyitems(config, items):
    unwanted = {"full": not config.getoption("full"), "unsanitized": config.getoption("sanitized")}
    left_out = [
        item
        for item in items
        if any(
            is_unwanted and item.get_closest_marker(mark) for mark, is_unwanted in unwanted.items()
        )
    ]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("build")).resolve()


@pytest.fixture
def reference_data(request):
    if not request.config.getoption("data"):
        pytest.skip("no --data folder of reference data was given")
    return Path(request.config.getoption("data"))


@pytest.fixture
def new_lab(tmp_path, build):
    """Makes labs, and checks afterwards that none has left a process behind."""
    labs = []

    def make():
        labs.append(Lab(tmp_path / f"lab{len(labs)}", build))
        return labs[-1]

    yield make
    for each in labs:
        each.close()


@pytest.fixture
def lab(new_lab):
    return new_lab()


@pytest.fixture
def repository(lab):
    """The working tree as it stands, as a repository of its own."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (lab.folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, lab.folder / "source" / name)
    lab.shell(
        "cd source; git init -qb main; git add .; "
        "git -c user.name=t -c user.email=t commit -qm all",
    )
    return lab.folder / "source"
