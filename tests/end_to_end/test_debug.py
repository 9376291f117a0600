"""`tune debug`, on a real pseudo-terminal where it matters."""

import os
import shlex
import sys

import pytest
from loops import loop
from terminal import Terminal

FAILING = """
import random
def train(trial):
    state = random.Random(0)
    trial.track(state=state)
    while True:
        print("drew", random.random(), "with", trial.config["x"], "in", trial.dir.name)
        assert trial.iteration < trial.config["x"], "too far"
        trial.report({"score": trial.iteration})
"""


def debug_on_terminal(lab, *arguments):
    return Terminal(lab, lab.build / "bin/tune", "debug", lab.config, *arguments, columns=200)


def test_patience_ends_it_as_in_a_run(lab):
    source = "def train(trial):\n while True: trial.report({'score': 1})"
    told = lab.configure_source(source, patience=2).tune("debug", lab.config).stderr
    assert told.count("score=1") == 3


@pytest.mark.parametrize("kind", ["python", "script"])
def test_breakpoint_works_and_ctrl_c_is_the_debuggers(lab, kind):
    if kind == "python":
        source = (
            "def train(trial):\n x = trial.config['x']\n breakpoint()\n trial.report({'score': x})"
        )
        lab.configure_source(source, {"x": 6}, iteration_timeout_s=0.01)
    else:
        code = "import sys; x = int(sys.argv[1]); breakpoint(); print('score:', x)"
        lab.configure({"script": [sys.executable, "-c", code, "{x}"]}, {"x": 6}, None)
    terminal = debug_on_terminal(lab)
    terminal.await_text("(Pdb)")
    os.write(terminal.ours, b"\x03")
    terminal.await_text("KeyboardInterrupt")
    os.write(terminal.ours, b"p x * 7\n")
    terminal.await_text("42")
    os.write(terminal.ours, b"c\n")
    terminal.await_text("iteration 1: score=6")
    lab.finish(terminal.process)


def test_ctrl_c_ends_a_trial_that_does_not_handle_it(lab):
    terminal = debug_on_terminal(
        lab.configure_source("def train(trial): print('up'); time.sleep(999)")
    )
    terminal.await_text("up")
    os.write(terminal.ours, b"\x03")
    lab.finish(terminal.process, 130)


def test_a_failed_trials_message_gives_the_command_that_repeats_it(lab):
    lab.dir = lab.folder / "my experiment"
    said = lab.configure_source(
        FAILING, {"x": {"grid_search": [9, 3]}}, stop={"training_iteration": 5}
    ).run(status=1)
    command = shlex.split(said.stderr.partition("to repeat it: tune ")[2].splitlines()[0])
    before = lab.files()
    repeated = lab.tune(*command, status=1)
    assert "AssertionError: too far" in repeated.stderr
    last_draw = repeated.stdout.splitlines()[-1].partition(" in ")[0]
    assert last_draw in (lab.trial_dir(1) / "output.log").read_text()
    assert "iteration 5" in lab.tune(*command, "--set", "param_space.x=7").stderr
    assert "iteration 1:" in lab.tune("debug", lab.dir, 0).stderr
    assert "which trial?" in lab.tune("debug", lab.dir, status=2).stderr
    assert lab.files() == before


@pytest.mark.parametrize("kind", ["C++", "script"])
def test_under_wraps_the_users_own_program(lab, kind):
    if kind == "C++":
        loop(lab, "C++", "brings")
    else:
        lab.configure({"script": ["echo", "score=1"]}, {}, None)
    done = lab.tune("debug", lab.config, "--under", """sh -c 'echo wraps ${0##*/}; "$0" "$@"'""")
    assert f"wraps {'loop_worker' if kind == 'C++' else 'echo'}\n" in done.stdout
    assert "iteration 1: " in done.stderr
    assert list(lab.folder.iterdir()) == [lab.config]
