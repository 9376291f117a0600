"""Directories that commit 906443f left in mid-run. See make_format_1_runs.py."""

import json
import shutil
import tarfile

import pytest
from harness import ROOT, lines_of
from stacking import BUILT_INS

EACH_RUN = pytest.mark.parametrize("name", ["fifo", "asha", "promotion", "median", "pbt", "pb2"])


@pytest.fixture
def old(lab, name):
    with tarfile.open(ROOT / "tests/end_to_end/format_1_runs.tar.xz") as archive:
        archive.extractall(lab.folder, filter="data")
    lab.folder /= "project"
    lab.config, lab.dir = lab.folder / f"{name}.json", lab.folder / "tune_results" / name
    return lab


def recorded(lab, part):
    return [json.loads(line) for line in lines_of(lab.config.with_suffix(f".{part}.jsonl"))]


def untimed(rows):
    # As text, since 1 equals 1.0.
    return [json.dumps({**row, "time_total_s": 0}, sort_keys=True) for row in rows]


@EACH_RUN
def test_it_opens_whole_and_reading_changes_nothing(old):
    before = old.files()
    assert old.results() == recorded(old, "half")
    then = json.loads(old.config.with_suffix(".half.json").read_text())["trials"]
    for trial, now in zip(then, old.trials(), strict=True):
        assert bool(now["checkpoint"]) == bool(trial.pop("checkpoint"))
        assert {key: now[key] for key in trial} == trial
    assert old.best()["metrics"]["loss"] == min(row["metrics"]["loss"] for row in old.results())
    assert old.files() == before


@EACH_RUN
@pytest.mark.parametrize("command", ["run", "resume"])
def test_the_same_command_goes_on_and_it_ends_as_it_would_have(old, command):
    words = [command, old.config.name if command == "run" else old.dir, "--cpus", 1]
    for _ in range(2):
        told = old.tune(*words).stderr
        assert "->" not in told
        assert ("read a constant 1.0 as the integer 1" in told) == (command == "run")
        assert untimed(old.results()) == untimed(recorded(old, "whole"))
    assert json.loads((old.dir / "experiment.json").read_text())["format"] == 2


@pytest.mark.parametrize("name", ["asha"])
def test_trials_that_had_reached_max_t_count_as_complete(old):
    def check():
        for trial in old.trials():
            assert (trial["end_reason"] == "max_t") == (trial["training_iteration"] == 100)
        assert old.best("--scope", "last")["training_iteration"] == 100

    check()
    old.resume()
    check()


@pytest.mark.parametrize("name", ["fifo"])
def test_keep_best_alone_still_keeps_nothing_else(old):
    old.run()
    assert len(old.checkpoints()) == 2


def test_a_run_of_a_built_in_trainable_opens_whole_and_goes_on(lab, request):
    shutil.copytree(request.path.parent / "format_1", lab.dir)
    expected = [json.loads(line) for line in lines_of(request.path.parent / "format_1.jsonl")]
    assert lab.results() == expected
    assert lab.trials("status") == ["TERMINATED", "TERMINATED", "ERROR", "PAUSED"]
    before = len(lab.facts("trial_started"))

    assert "damaged" not in lab.resume("--set", "stop.training_iteration=8", status=1).stderr
    assert all("checkpoint" in fact for fact in lab.facts("trial_started")[before:])
    results = lab.results()
    assert all(row in results for row in expected[:-1])  # the last came after its checkpoint
    assert lab.trials("training_iteration")[3] == 8


@pytest.mark.parametrize("name", BUILT_INS)
def test_a_checkpoint_of_a_built_in_has_its_score_in_a_lane_and_trains_on(lab, name):
    def scores():
        metrics = lab.trials("metrics")
        if name == "fashion_mlp":
            return [each["loss"] for each in metrics]
        return [each["evaluation"]["env_runners"]["episode_return_mean"] for each in metrics]

    with tarfile.open(ROOT / "tests/end_to_end/format_1_built_ins.tar.xz") as archive:
        archive.extractall(lab.folder, filter="data")
    lab.config = lab.folder / f"project/{name}.json"
    lab.dir = old_dir = lab.folder / "project/tune_results" / name
    recorded_scores, (checkpoint,) = scores(), lab.trials("checkpoint")
    lab.dir = lab.folder / "restored"
    changes = [f"restore={checkpoint}", "param_space.lr=0", "num_samples=2", "trials_per_worker=2"]
    lab.run(*(word for change in changes for word in ("--set", change)), cpus=1)
    assert scores() == pytest.approx(recorded_scores * 2, rel=1e-4)

    lab.dir = old_dir
    lab.resume("--set", "stop.training_iteration=2", "--set", "trials_per_worker=2")
    assert len(lab.facts("result_reported")) == 2
    assert scores() != recorded_scores
