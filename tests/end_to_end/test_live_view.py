"""The live view, on a real pseudo-terminal and through a terminal emulator."""

import os
import signal

import pytest
from driving import COUNTING, script
from harness import wait_for
from terminal import Terminal

HOSTILE = "\x1b[2J\x1b]0;owned\x07\r\n"


def waiting_at_step_6(lab, **params):
    params = {"x": {"uniform": [0, 1]}, "steps": 8, "wait_at": 6, "track": True, **params}
    return lab.configure("walk", params, num_samples=4, stop={"training_iteration": 8})


def test_lanes_of_one_worker_count_as_its_one_cpu(lab):
    params = {"x": 0.5, "steps": 10**6, "sleep_us": 10_000}
    lab.configure("walker", params, "lane_worker", trials_per_worker=4, num_samples=8)
    terminal = Terminal(lab, *lab.run_command(), columns=120)
    terminal.await_text("8 running", "2 of 2 CPUs")


@pytest.mark.parametrize(("columns", "rows"), [(80, 24), (200, 50), (40, 12)])
def test_the_view_fits_and_ctrl_c_leaves_the_terminal_sound(lab, columns, rows):
    many = {f"a_long_parameter_{n}": {"uniform": [0, 1]} for n in range(6)}
    waiting_at_step_6(lab, **many)
    terminal = Terminal(lab, *lab.run_command(), columns=columns, rows=rows)
    text = terminal.await_text(
        "at iteration 5" if columns > 40 else "▁", "leading", "0/4 trials", "2 of 2 CPUs"
    )
    frames = terminal.bytes.count(b"leading")
    wait_for(lambda: terminal.text() and terminal.bytes.count(b"leading") > frames + 2)
    assert terminal.await_text("leading").count("0/4 trials") == 1
    assert ("a_long_parameter_5" in text) == (columns == 200)
    assert all(line[-1] == " " for line in terminal.screen.display[terminal.screen.cursor.y - 5 :])

    os.write(terminal.ours, b"\x03")
    terminal.await_text("stopping")
    (lab.folder / "go").touch()
    assert terminal.await_exit() == 130
    terminal.expect_sound()
    assert b"To go on" in terminal.bytes


def test_users_control_characters_show_as_text_and_no_color_is_honoured(lab):
    waiting_at_step_6(
        lab, note={"choice": [HOSTILE + "a", HOSTILE + "b"]}, n={"choice": ["日本語" * 9, "x"]}
    )
    command = lab.run_command("--set", f"name={HOSTILE}", "--set", "num_samples=20")
    terminal = Terminal(lab, *command, columns=200, NO_COLOR="1")
    (lab.folder / "go").touch()
    assert terminal.await_exit() == 0
    assert "100%" in terminal.bytes.decode()
    assert r"\x1b[2J\x1b]0;owned\x07" in terminal.text()
    assert not any(each in terminal.bytes for each in (b"\x1b[2J", b"\x07", b"\x1b[0m"))


def test_a_narrowed_window_is_drawn_anew_and_a_plain_locale_gets_ascii(lab):
    terminal = Terminal(lab, *waiting_at_step_6(lab).run_command(), columns=120, LC_ALL="C")
    terminal.await_text("about", "left", "#")
    terminal.resize(60, 24)
    wait_for(lambda: terminal.text().startswith("config  #"))
    assert terminal.bytes.isascii()


def test_watch_follows_another_process_until_it_ends(lab):
    run = waiting_at_step_6(lab).start()
    wait_for(lab.facts)
    watch = [lab.build / "bin/tune", "status", lab.dir, "--watch"]
    piped, stays, leaves = lab.spawn(*watch), Terminal(lab, *watch), Terminal(lab, *watch)
    leaves.await_text("2 running", "at iteration 5")
    os.write(leaves.ours, b"\x03")
    assert leaves.await_exit() == 130
    leaves.expect_sound()

    (lab.folder / "go").touch()
    summary = lab.finish(run)
    assert "\x1b" not in summary.stderr
    assert stays.await_exit() == 0
    stays.await_text("4/4 trials", "4 terminated", "Best: score")
    lines = lab.finish(piped).stdout
    assert "\x1b" not in lines
    assert lines.endswith(summary.stdout)


def test_a_script_that_calls_run_shows_it_and_one_ctrl_c_saves(lab):
    source = script(COUNTING, "run(train, num_samples=2, quiet=False)")
    terminal = Terminal(lab, *lab.python_command(source))
    terminal.await_text("2 running", "best score 5")
    os.write(terminal.ours, b"\x03")
    terminal.await_text("stopping")
    (lab.folder / "go").touch()
    assert terminal.await_exit() == -signal.SIGINT
    assert lab.trials("training_iteration") == [6, 6]


def test_of_two_equal_trials_it_names_the_one_that_wins(lab):
    source = """
    def train(trial):
        while trial.id == 0 and "trial_ended" not in open("experiment/journal.jsonl").read():
            time.sleep(0.01)
        return {"score": 1}
    """
    terminal = Terminal(lab, *lab.configure_source(source, num_samples=2).run_command())
    assert terminal.await_exit() == 0
    assert terminal.text().count("from trial 0") == 2
