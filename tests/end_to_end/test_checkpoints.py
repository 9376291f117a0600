"""When checkpoints are saved, which are kept, and what `restore` does."""

import shutil
from pathlib import Path

import pytest


def position_in(checkpoint):
    return int((Path(checkpoint) / "walk/position").read_text())


@pytest.mark.parametrize("checkpoint", [{}, {"num_to_keep": 1}, {"frequency": 1, "num_to_keep": 1}])
def test_the_best_score_step_config_and_checkpoint_describe_one_moment(lab, checkpoint):
    curve = [1, 2, 9, 3, 3, 3, 3, 3, 3, 3]
    lab.configure("walk", {"curve": curve, "track": True}, checkpoint=checkpoint).run()
    best = lab.best()
    assert (best["training_iteration"], best["metrics"]["score"]) == (3, 9)
    assert position_in(best["checkpoint"]) == best["metrics"]["position"]
    assert [position_in(path) for path in lab.checkpoints()] == [
        best["metrics"]["position"],
        *lab.metric("position"),
    ]


def test_the_best_result_is_saved_however_slow_saving_is(lab):
    lab.configure("walk", {"curve": [1, 2, 9, 3], "track": True, "save_s": 0.3}).run()
    best = lab.best()
    assert position_in(best["checkpoint"]) == best["metrics"]["position"]


def test_where_the_best_has_no_checkpoint_best_names_the_best_that_has_one(lab):
    checkpoint = {"frequency": 2, "keep_best": 0, "num_to_keep": 5}
    lab.configure("walk", {"curve": [1, 5, 9, 3], "track": True}, checkpoint=checkpoint).run()
    best = lab.best()
    assert (best["training_iteration"], best["checkpoint"]) == (3, None)
    saved = best["best_with_checkpoint"]
    assert saved["training_iteration"] == 2
    assert position_in(saved["checkpoint"]) == saved["metrics"]["position"]
    assert "Best with a checkpoint: score 5" in lab.tune("best", lab.dir).stdout


def test_disk_use_stays_near_the_best_three_plus_those_in_use(lab):
    params = {"x": {"uniform": [0, 1]}, "steps": 2, "track": True, "ballast": 1_000_000}
    checkpoint = {"keep_best": 3, "num_to_keep": 0, "frequency": 1}
    lab.configure("walk", params, num_samples=200, checkpoint=checkpoint)
    process = lab.start()
    most = 0
    while process.poll() is None:
        most = max(most, len(lab.checkpoints()))
    lab.finish(process)
    assert 3 <= most <= 12
    ranked = sorted(
        (row["metrics"] for row in lab.results()), key=lambda metrics: -metrics["score"]
    )
    assert sorted(map(position_in, lab.checkpoints())) == sorted(
        each["position"] for each in ranked[:3]
    )


def test_num_to_keep_counts_a_trials_latest(lab):
    checkpoint = {"frequency": 2, "num_to_keep": 2, "keep_best": 0, "at_end": False}
    lab.configure("walk", {"steps": 9, "track": True}, checkpoint=checkpoint).run()
    positions = [row["metrics"]["position"] for row in lab.results()]
    assert [position_in(path) for path in lab.checkpoints()] == [positions[5], positions[7]]


def test_a_trainable_that_tracks_nothing_has_no_checkpoints(lab):
    lab.configure("counter", {"done_at": 2}, checkpoint={"frequency": 1}).run()
    assert lab.checkpoints() == []


def test_a_save_that_fails_at_the_functions_end_fails_the_trial(lab):
    params = {"steps": 2, "track": True, "fault": "cannot pickle", "fault_at": "save"}
    lab.configure("walk", params, checkpoint={"keep_best": 0}).run(status=1)
    assert lab.trials("error") == ["saving a checkpoint failed: cannot pickle"]
    assert lab.checkpoints() == []


def test_restore_starts_every_trial_from_that_checkpoint_at_iteration_0(new_lab):
    donor = new_lab().configure("full_counter", {"accept": True, "done_at": 7})
    donor.run()
    lab = new_lab()
    shutil.copytree(donor.best()["checkpoint"], lab.folder / "start")
    lab.configure(
        "full_counter", {"accept": True, "done_at": 9}, num_samples=3, restore="start"
    ).run(cpus=1)
    assert [(row["training_iteration"], row["metrics"]["score"]) for row in lab.results()] == [
        (1, 8),
        (2, 9),
    ] * 3
    assert len(set(lab.metric("rand"))) == 3


def test_restore_refuses_what_it_cannot_use(new_lab):
    donor = new_lab().configure("walk", {"steps": 1, "track": True})
    donor.run()
    (checkpoint,) = donor.checkpoints()
    untracked = new_lab().configure("walk", {"steps": 1}, restore=str(checkpoint))
    untracked.run(status=1)
    assert "without restoring it" in untracked.trials("error")[0]

    (checkpoint / "walk/position").write_text("1234")
    lab = new_lab()
    for path, message in [
        ("absent", "not a folder"),
        (donor.dir, "one of its checkpoints"),
        (checkpoint, "walk/position is not as it was saved"),
    ]:
        assert message in lab.configure("walk", restore=str(path)).run(status=2).stderr
