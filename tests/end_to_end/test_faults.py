"""A trainable or worker that goes wrong costs one trial one attempt."""

import sys
from pathlib import Path

import pytest
from harness import lines_of

ROGUE = {"command": [sys.executable, str(Path(__file__).parent / "programs/rogue_worker.py")]}


@pytest.mark.parametrize(
    ("fault", "message", "workers"),
    [
        ("bad shape", "bad shape", 1),
        ("throw_int", "a value of type int", 1),
        ("CUDA error: an illegal memory access", "illegal memory access", 2),
        ("segv", "Segmentation fault", 2),
        ("exit", "exited with status 3", 2),
    ],
)
def test_an_exception_or_a_crash_fails_that_trial_alone(lab, fault, message, workers):
    params = {"steps": 3, "fault": fault, "fault_at": 2, "fault_trials": [1]}
    # Its first attempt, on trial 0's worker, is followed by one on a new worker.
    finished = lab.configure("walk", params, num_samples=3).run(cpus=1, status=1)
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED"]
    assert lab.trials("training_iteration") == [3, 1, 3]
    assert len(set(lab.metric("pid")[1:])) == workers
    error_file = lab.trial_dir(1) / "error.txt"
    for text in (lab.trials("error")[1], error_file.read_text(), finished.stderr):
        assert message in text
    assert str(error_file) in finished.stderr
    assert lab.tune("logs", lab.dir, 1).stdout == "last words" * 2


def test_a_class_that_throws_is_not_reused(lab):
    params = {"accept": True, "done_at": 2, "fault": "oops", "fault_at": 2, "fault_trials": [0]}
    lab.configure("full_counter", params, num_samples=2).run(cpus=1, status=1)
    assert lab.metric("objects") == [1, 2]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("huge_result", "the limit is 1 MiB"),
        ("drop_guard", "Keep the guard"),
        ("track_late", "before the first report"),
        ("wrong_type", 'parameter "how": the trainable expects a whole number'),
    ],
)
def test_a_misuse_of_the_api_fails_its_trial_and_says_what_to_do(lab, how, message):
    lab.configure(
        "misbehave", {"how": {"grid_search": [how, "well"]}}, stop={"training_iteration": 2}
    )
    lab.run(status=1)
    assert message in lab.trials("error")[0]
    assert lab.trials("status")[1] == "TERMINATED"


@pytest.mark.parametrize(
    ("fault", "max_failures"), [("no such data", 0), ("segv", 1), ("exit", -1)]
)
def test_a_run_whose_trials_all_fail_stops_after_a_hundred(lab, fault, max_failures):
    lab.configure("walk", {"fault": fault}, num_samples=-1, max_failures=max_failures)
    message = lab.run("--set", "time_budget_s=1000", status=1).stderr
    assert 100 <= len(lab.trials()) <= 102
    assert f"in a row. The last was: {lab.facts('attempt_failed')[-1]['error']}" in message


def test_failures_do_not_stop_a_run_that_has_results(lab):
    params = {"steps": 1, "fault": "oops", "fault_trials": list(range(1, 30))}
    lab.configure("walk", params, num_samples=31).run(status=1)
    assert lab.trials("status") == ["TERMINATED"] + ["ERROR"] * 29 + ["TERMINATED"]


@pytest.mark.parametrize(("max_failures", "status"), [(1, "ERROR"), (2, "TERMINATED")])
def test_a_retry_starts_from_the_last_checkpoint(lab, max_failures, status):
    params = {"steps": 5, "track": True, "log_steps": True}
    faults = {"fault": "segv", "fault_at": 4, "fault_times": 2}
    checkpoint = {"frequency": 2, "keep_best": 0}
    lab.configure("walk", {**params, **faults}, max_failures=max_failures, checkpoint=checkpoint)
    lab.run(status=int(status == "ERROR"))
    assert lab.trials("status") == [status]
    assert "".join(lines_of(lab.trial_dir(0) / "steps")) == (
        "123434" if status == "ERROR" else "123434345"
    )
    assert (lab.trial_dir(0) / "error.txt").read_text().count("Segmentation fault") == 2


@pytest.mark.parametrize(
    ("place", "activity"),
    [("setup", "setting up"), (2, "training"), ("save", "saving"), ("cleanup", "cleaning up")],
)
def test_whatever_never_returns_is_killed_with_its_children_and_the_slot_reused(
    lab, place, activity
):
    params = {"track": True, "fault": "hang", "fault_at": place, "fault_trials": [0]}
    params["curve"] = [2, 1]
    lab.configure("walk", params, num_samples=2, patience=1, iteration_timeout_s=1.5)
    lab.run(cpus=1, status=1)
    assert lab.trials("status") == ["ERROR", "TERMINATED"]
    assert "iteration_timeout_s" in lab.trials("error")[0]
    assert activity in lab.trials("error")[0]
    descendants = {int(pid) for pid in lines_of(lab.folder / "descendants")}
    assert len(descendants) == 2
    assert not descendants & set(lab.processes())
    assert not list(lab.trial_dir(0).glob(".saving_*"))


def test_the_time_budget_ends_a_step_that_never_returns(lab):
    lab.configure("walk", {"fault": "hang", "fault_at": 2}, time_budget_s=1).run()
    assert lab.trials("status") == ["TERMINATED"]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("nonsense", "not a message"),
        ("unknown_type", "gossip"),
        ("deep", "nested more than"),
        ("endless_line", "1 MiB"),
        ("flood", "answer"),
        ("flood_late", "flooded"),
        ("out_of_turn", "out of turn"),
        ("close", "closed its socket"),
    ],
)
def test_a_worker_that_breaks_the_protocol_costs_one_trial_one_attempt(lab, how, message):
    stop = {"training_iteration": 2000 if how == "flood" else 2}
    lab.configure(ROGUE, {"how": how}, program=None, num_samples=2, max_failures=1, stop=stop).run()
    (failure,) = lab.facts("attempt_failed")
    assert failure["trial"] == 0
    assert message in failure["error"]
    assert lab.trials("status") == ["TERMINATED"] * 2


def test_messages_of_another_attempt_are_ignored(lab):
    lab.configure(
        ROGUE, {"how": "late"}, program=None, num_samples=2, stop={"training_iteration": 2}
    ).run()
    assert [row["metrics"]["score"] for row in lab.results()] == [1] * 4


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("params", "workers"),
    [
        ({"host_mb": 20}, 2),
        ({"cached_mb": 60}, 1),
        ({"device_mb": {"grid_search": [0, 2000, 0, 0]}}, 3),
    ],
)
def test_a_worker_that_leaks_is_replaced_and_no_later_trial_fails(lab, params, workers):
    lab.configure("leak", params, num_samples=2 if "device_mb" in params else 8)
    warnings = lab.run(cpus=1).stderr
    assert len(set(lab.metric("pid"))) == workers
    assert ("held ever more memory" in warnings) == (workers > 1)


def test_a_class_that_keeps_its_model_on_the_device_is_no_leak(lab):
    params = {"accept": True, "done_at": 1, "device_bytes": 10**9}
    lab.configure("full_counter", params, num_samples=3).run(cpus=1)
    assert len(set(lab.metric("pid"))) == 1


def test_a_worker_that_only_says_that_it_saved_commits_nothing(lab):
    lab.configure(ROGUE, {"how": "lie"}, program=None, checkpoint={"frequency": 1}).run(status=1)
    assert "the checkpoint is not there" in lab.trials("error")[0]
    assert lab.checkpoints() == []
