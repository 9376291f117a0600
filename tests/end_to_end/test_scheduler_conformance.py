"""What every scheduler must do. A new one gets a line in SCHEDULERS."""

import re
import signal

import pytest
from harness import wait_for

X = {"x": {"uniform": [0, 1]}}
SCHEDULERS = {
    "fifo": {"type": "fifo"},
    "asha": {"type": "asha", "reduction_factor": 2},
    "promotion": {"type": "asha", "reduction_factor": 2, "promotion": True},
    "auto": {"type": "auto"},
    "median": {"type": "median"},
    "pbt": {"type": "pbt", "hyperparam_mutations": X, "perturbation_interval": 2},
    "pbt_synch": {"type": "pbt", "hyperparam_mutations": X, "synch": True},
    "pb2": {"type": "pb2", "hyperparam_bounds": X, "perturbation_interval": 2},
}


@pytest.fixture(params=SCHEDULERS)
def configure(request):
    def configure(lab, params=(), **settings):
        settings = {"num_samples": 6, "stop": {"training_iteration": 8}, **settings}
        params = {**X, "track": True, **dict(params)}
        return lab.configure("walk", params, scheduler=SCHEDULERS[request.param], **settings)

    return configure


def check_whole(lab, trials=6):
    assert lab.trials("status") == ["TERMINATED"] * trials
    assert [(row["trial"], row["training_iteration"]) for row in lab.results()] == [
        (trial["id"], step + 1)
        for trial in lab.trials()
        for step in range(trial["training_iteration"])
    ]
    assert max(lab.trials("training_iteration")) == 8


def test_the_suite_has_every_scheduler(lab):
    error = lab.configure("walk", scheduler="?").run(status=2).stderr
    assert set(re.findall(r'"(\w+)"', error)) == {each["type"] for each in SCHEDULERS.values()}


@pytest.mark.parametrize(("trials", "cpus"), [(1, 2), (6, 1), (6, 2), (6, 6)])
def test_every_trial_ends_one_goes_all_the_way_and_a_resume_changes_nothing(
    lab, configure, trials, cpus
):
    configure(lab, num_samples=trials).run(cpus=cpus)
    check_whole(lab, trials)
    journal = lab.facts()
    lab.run(cpus=cpus)
    assert lab.facts() == journal


def test_min_of_a_metric_is_max_of_its_negative(new_lab, configure):
    def decisions(mode, sign):
        curves = [
            [sign * ((7 * trial) % 6 + step / 10) for step in range(8)]
            for trial in (3, 0, 5, 1, 4, 2)
        ]
        lab = configure(new_lab(), {"curve": {"grid_search": curves}}, mode=mode, num_samples=1)
        lab.run(cpus=1)
        return lab.trials("training_iteration"), [
            (fact["trial"], fact["donor"]) for fact in lab.facts("trial_exploited")
        ]

    assert decisions("max", 1) == decisions("min", -1)


def test_nan_infinity_and_missing_scores_break_nothing(lab, configure):
    curves = [
        ["NaN"] * 8,
        ["-Infinity"] * 8,
        [None, 1] * 4,
        [1] * 8,
        [1, "NaN"] * 4,
        ["Infinity"] * 8,
    ]
    configure(lab, {"curve": {"grid_search": curves}}, num_samples=1).run()
    check_whole(lab)
    assert lab.best()["metrics"]["score"] == 1


def test_a_retried_trial_goes_on_and_a_failed_one_holds_nobody_up(new_lab, configure):
    fault = {"fault": "segv", "fault_at": 1, "fault_trials": [1]}
    retried = configure(new_lab(), {**fault, "fault_times": 1}, max_failures=1)
    retried.run()
    check_whole(retried)
    failed = configure(new_lab(), fault)
    failed.run(status=1)
    assert failed.trials("status") == ["TERMINATED", "ERROR"] + ["TERMINATED"] * 4


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_on_one_slot_a_broken_run_ends_as_a_whole_one(new_lab, configure, sent, status):
    whole, broken = (configure(new_lab(), {"step_s": 0.01}) for _ in range(2))
    whole.run(cpus=1)
    process = broken.start(cpus=1)
    wait_for(lambda: len(broken.facts("result_reported")) >= 5)
    process.send_signal(sent)
    broken.finish(process, status)
    broken.run(cpus=1)
    assert broken.outcome() == whole.outcome()


def test_a_finished_run_takes_more_trials(lab, configure):
    configure(lab, num_samples=3).run()
    lab.resume("--set", "num_samples=6")
    check_whole(lab)
