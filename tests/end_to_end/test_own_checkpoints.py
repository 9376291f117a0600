"""Checkpoints that a trainable writes itself, and passes to `report`."""

import json
import os
from pathlib import Path

import pytest
from loops import EACH_LANGUAGE, loop
from populations import UNIT, exploits
from verifying import verify

PBT = {"type": "pbt", "synch": True, "hyperparam_mutations": {"x": UNIT}}
PROMOTION = {"type": "asha", "promotion": True, "reduction_factor": 2}


def position_in(checkpoint):
    return int((Path(checkpoint) / "walk").read_text().split()[0])


def iterations_before(lab, kind):
    reached, found = {}, set()
    for fact in lab.facts():
        if fact["type"] == "result_reported":
            reached[fact["trial"]] = fact["iteration"]
        elif fact["type"] == kind:
            found.add(reached[fact["trial"]])
    return found


@EACH_LANGUAGE
@pytest.mark.parametrize("params", [{"every": 3}, {"every": 3, "as_file": True}])
def test_a_pause_waits_for_a_checkpoint_and_cannot_be_seen(new_lab, language, params):
    plain = loop(new_lab(), language, "brings", params, num_samples=4)
    paused = loop(new_lab(), language, "brings", params, num_samples=4, scheduler=PROMOTION)
    plain.run()
    paused.run()
    assert iterations_before(paused, "trial_paused") == {3, 6}
    assert max(paused.trials("training_iteration")) == 8
    assert all(row in plain.outcome() for row in paused.outcome())
    assert paused.status()["warnings"] == []


@EACH_LANGUAGE
@pytest.mark.parametrize("workers", [None, 2])
def test_a_clone_has_its_donors_files_and_split(lab, language, workers):
    settings = {"scheduler": PBT, "resources_per_trial": {"cpu": 0.5, "workers": workers}}
    loop(lab, language, "brings", {"every": 3}, num_samples=4, **settings).run()
    assert iterations_before(lab, "trial_exploited") == {3, 6}
    for exploit in exploits(lab):
        donor, clone = (exploit[key] for key in ("donor", "after"))
        position = [row["metrics"]["score"] / row["config"]["x"] for row in (donor, clone)]
        assert position[1] == pytest.approx(position[0] + clone["metrics"]["draw"] % 100)
        assert clone["metrics"]["split"] == donor["metrics"]["split"]


@EACH_LANGUAGE
def test_a_result_is_never_paired_with_an_older_checkpoint(lab, language):
    loop(lab, language, "brings", {"every": 3}).run()
    best = lab.best()
    assert (best["training_iteration"], best["checkpoint"]) == (8, None)
    saved = best["best_with_checkpoint"]
    assert saved["training_iteration"] == 6
    assert position_in(saved["checkpoint"]) == saved["metrics"]["score"]
    replayed = json.loads(lab.tune("replay", lab.dir, 0, "--json").stdout)
    assert (replayed["metrics"], replayed["checkpoint"]) == (best["metrics"], None)


@pytest.mark.parametrize(("frequency", "saved"), [(None, {2, 4, 6, 8}), (3, {4, 6}), (0, set())])
def test_frequency_thins_them_out(lab, frequency, saved):
    policy = {"frequency": frequency, "keep_best": 0}
    loop(lab, "C++", "brings", {"every": 2}, checkpoint=policy).run()
    assert iterations_before(lab, "checkpoint_committed") == saved


def test_a_damaged_one_is_passed_over(lab):
    policy = {"num_to_keep": 2}
    loop(lab, "Python", "brings", {"every": 2}, checkpoint=policy, stop={"training_iteration": 4})
    lab.run()
    before = lab.outcome()
    (lab.checkpoints()[-1] / "walk").write_text("0 1")
    assert "is damaged" in lab.resume("--set", "stop.training_iteration=8").stderr
    assert lab.outcome()[:4] == before


@EACH_LANGUAGE
def test_verify_restores_from_the_first_that_comes(lab, language):
    loop(lab, language, "brings", {"every": 4}, num_samples=2, scheduler=PBT)
    assert {verdict for verdict, _ in verify(lab, status=0).values()} == {"ok"}
    findings = verify(lab, "--set", "param_space.every=7", status=0)
    assert findings["a restored trial equals an uninterrupted one"][0] == "unclear"


def test_a_scheduler_that_never_gets_one_in_time_is_warned_of(lab):
    loop(lab, "C++", "brings", {"every": 8}, num_samples=2, scheduler=PBT).run()
    assert ["neither pause nor clone" in each for each in lab.status()["warnings"]] == [True]


def test_links_are_kept_inside_it_and_followed_outside(lab):
    source = """
    import shutil
    def train(trial):
        os.makedirs("own/deep")
        print(1, file=open("own/deep/epoch_1", "w"), flush=True)
        print(2, file=open("elsewhere", "w"), flush=True)
        os.symlink(os.path.abspath("own/deep/epoch_1"), "own/last")
        os.symlink("../elsewhere", "own/base")
        for path in ("own/deep", "elsewhere"):
            os.utime(path, (7, 7))
        trial.report({"score": 1}, checkpoint="own")
        shutil.rmtree("own")
        os.remove("elsewhere")
    """
    lab.configure_source(source).run()
    saved = Path(lab.best()["checkpoint"])
    assert (saved / "deep").stat().st_mtime == (saved / "base").stat().st_mtime == 7
    assert os.readlink(saved / "last") == "deep/epoch_1"
    assert [(saved / name).read_text() for name in ("last", "base")] == ["1\n", "2\n"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("trial.report({'score': 1}, checkpoint='nowhere')", "does not exist"),
        ("trial.report({'score': 1}, checkpoint=trial.dir)", "tune's own files"),
        ("os.mkdir('new'); trial.report({'score': 1}, checkpoint='new')", "is empty"),
        ("trial.report({'score': 1}, checkpoint={'x': 1})", "not a dict"),
        (
            "trial.track(lambda to: (to / 'train.py').touch(), print); "
            "trial.report({'score': 1}, checkpoint='train.py')",
            "both in the checkpoint and in the tracked state",
        ),
        (
            "trial.track(print, print); trial.checkpoint; trial.report({'score': 1}); "
            "trial.report({'score': 1}, checkpoint='train.py')",
            "the first report() too",
        ),
    ],
)
def test_a_checkpoint_that_cannot_be_used_is_an_error_at_once(lab, body, cause):
    assert cause in lab.configure_source(f"def train(trial): {body}").run(status=1).stderr


@pytest.mark.parametrize("tracks", [False, True])
def test_rank_zero_alone_may_load_and_pass_checkpoints(lab, tracks):
    source = f"""
    import random
    def train(trial):
        if {tracks}:
            trial.track(own=random.Random())
        loaded = trial.rank == 0 and trial.checkpoint
        while trial.iteration < 3:
            trial.report({{"score": bool(loaded)}}, "train.py" if trial.rank == 0 else None)
    """
    group = {"cpu": 0.5, "workers": 2}
    lab.configure_source(source, num_samples=2, scheduler=PROMOTION, resources_per_trial=group)
    lab.run(cpus=1)
    assert lab.best()["metrics"]["score"]


@EACH_LANGUAGE
def test_two_running_trials_that_save_to_one_path_stop_the_run(lab, language):
    loop(lab, language, "brings", {"folder": str(lab.folder / "shared")}, num_samples=2)
    assert "two running trials save to" in lab.run(status=1).stderr
    assert "ERROR" not in lab.trials("status")
