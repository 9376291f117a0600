"""The command line."""

import csv
import io
import json

import pytest


@pytest.mark.parametrize("command", ["run", "resume", "check", "status", "best", "export", "logs"])
def test_each_command_has_help_and_refuses_bad_usage(lab, command):
    assert command in lab.tune("--help").stdout
    assert f"tune {command}" in lab.tune(command, "--help").stdout
    assert "required" in lab.tune(command, status=2).stderr
    extra = ["0"] if command == "logs" else []
    assert "absent" in lab.tune(command, "absent", *extra, status=2).stderr
    assert not list(lab.folder.iterdir())


def test_a_directory_or_a_name_in_the_wrong_place_is_told_where_to_go(lab):
    lab.configure("walk", {"steps": 1}, name="mine").tune("run", lab.config)
    assert "`tune resume` goes on" in lab.tune("run", "tune_results/mine", status=2).stderr
    meant = lab.folder / "tune_results/mine"
    assert f"Did you mean {meant}?" in lab.tune("resume", "mine", status=2).stderr


def test_a_misspelt_command_gets_a_suggestion(lab):
    assert 'Did you mean "status"?' in lab.tune("statsu", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"trainable": "noop", "metric": "score", "mode": "max", "sede": 1}', '"seed"?'),
        ('{"trainable": "noop",\n "metric" "score"}', "config.json: line 2"),
        ('{"seed": 1, "seed": 2}', "seed: repeated key"),
        ("[" * 100, "nested more than 64 deep"),
        (" " * (17 << 20), "16 MiB"),
    ],
    ids=range(5),
)
def test_a_bad_config_exits_2_before_anything_is_written(lab, text, message):
    lab.config.write_text(text)
    assert message in lab.tune("run", lab.config, status=2).stderr
    assert list(lab.folder.iterdir()) == [lab.config]


def test_a_wrong_program_or_name_is_one_error_and_leaves_nothing(lab):
    lab.configure({"command": ["./absent"]}, program=None)
    assert "absent does not exist" in lab.tune("run", lab.config, status=2).stderr
    lab.configure("wlak", num_samples=100)
    assert 'Did you mean "walk"?' in lab.tune("run", lab.config, status=2).stderr
    assert list(lab.folder.iterdir()) == [lab.config]


def test_a_program_that_cannot_start_is_one_error_and_the_config_can_be_mended(lab):
    lab.configure(
        {"command": ["sh", "-c", "echo no library; exit 127"]}, program=None, num_samples=9
    )
    message = lab.run(status=1).stderr
    assert "exited with status 127 before it took a trial" in message
    assert message.count("no library") == 1
    lab.configure("noop", program=None).run()
    assert lab.trials("status") == ["TERMINATED"]


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["--gpus", "0"], "--gpus has no effect"),
        (
            ["--gpus", "0", "--set", "resources_per_trial.gpu=0.25"],
            "hold 4 trials at a time, but the CPUs only 2",
        ),
    ],
)
def test_what_is_allowed_but_probably_not_meant_gets_a_warning(lab, arguments, warning):
    lab.configure("noop", program=None, mode="min", num_samples=8)
    assert warning in lab.tune("check", lab.config, "--cpus", 2, *arguments).stderr
    assert warning in lab.run("--quiet", *arguments).stderr


def test_a_config_saved_on_windows_runs(lab):
    text = """// typed by hand
    {"trainable": "noop", "metric": "score", "mode": "max", "num_samples": 3.0,
     "scheduler": {"type": "ASHAScheduler",},}"""
    lab.config.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    lab.run("--set", "param_space.x=2")
    assert lab.metric("score") == [2] * 3


def test_names_and_values_never_become_paths_shell_words_or_formulas(lab):
    params = {"../../up": "$(touch pwned)", "a,b": '=1+1 "\n\x1b[2J'}
    lab.configure("report_config", params, name="../../x; touch pwned")
    finished = lab.tune("run", lab.config)
    (lab.dir,) = (lab.folder / "tune_results").iterdir()
    assert {path.name for path in lab.folder.iterdir()} == {"config.json", "tune_results"}
    assert [path.parents[1] for path in lab.folder.parent.rglob("file")] == lab.checkpoints()
    assert lab.trials("config") == [params]
    assert "\x1b" not in finished.stdout + finished.stderr + lab.tune("status", lab.dir).stdout
    (row,) = csv.DictReader(io.StringIO(lab.tune("export", lab.dir).stdout))
    assert row["config/a,b"] == "'" + params["a,b"]


def test_the_views_agree_on_one_experiment(lab):
    params = {"curve": {"grid_search": [[1, 9, 2], [3, 4]]}, "model": {"width": 8}}
    finished = lab.configure("walk", params).run()
    assert finished.stdout.startswith(lab.tune("best", lab.dir).stdout)
    assert finished.stdout.startswith("Best: score 9, from trial 0 at iteration 2")
    assert "Done after" in finished.stderr

    best, last = lab.best(), lab.best("--scope", "last")
    assert (best["trial"], best["training_iteration"], best["checkpoint"]) == (0, 2, None)
    assert best["config"] == {"curve": [1, 9, 2], "model": {"width": 8}}
    assert (last["trial"], last["metrics"]["score"]) == (1, 4)

    rows = list(csv.DictReader(io.StringIO(lab.tune("export", lab.dir, "--format", "csv").stdout)))
    expected = [(0, 1, 1), (0, 2, 9), (0, 3, 2), (1, 1, 3), (1, 2, 4)]
    assert [
        (int(r["trial"]), int(r["training_iteration"]), int(r["score"])) for r in rows
    ] == expected
    assert {row["config/model/width"] for row in rows} == {"8"}
    assert [
        (r["trial"], r["training_iteration"], r["metrics"]["score"]) for r in lab.results()
    ] == expected

    table = [line.split() for line in lab.tune("status", lab.dir).stdout.splitlines()]
    assert table[2] == ["trial", "status", "iteration", "time", "score", "best", "curve", "end"]
    assert table[3][:3] + table[3][4:] == ["0", "TERMINATED", "3", "2", "9", "[1,9,2]", "returned"]
    assert "The ids are 0 to 1" in lab.tune("logs", lab.dir, 2, status=2).stderr


def test_check_shows_the_configs_that_run_uses(lab):
    lab.configure("noop", {"x": {"uniform": [0, 1]}}, program=None, num_samples=3)
    shown = lab.tune("check", lab.config).stdout.splitlines()
    assert "3 trials" in shown[0]
    lab.run()
    assert [json.loads(line.split(": ", 1)[1]) for line in shown[1:]] == lab.trials("config")
