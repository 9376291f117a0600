"""`iteration_budget`, and the `auto` scheduler that plans for it."""

import json
import signal
import statistics

import pytest
from harness import wait_for

X = {"x": {"uniform": [0, 1]}}
AUTO = {"type": "auto", "max_t": 16}


def with_curves(lab, score, saves=True, params=X, length=16, **settings):
    """`score` is an expression of `x`, the iteration `t`, and `noise` that differs each time."""
    source = f"""
import random, time

def train(trial):
    if {saves}:
        trial.track(save=lambda folder: None, load=lambda folder: None)
    x = trial.config["x"]
    for t in range(trial.iteration + 1, {length} + 1):
        noise = random.Random(f"{{trial.seed}} {{t}}").gauss(0, 1)
        time.sleep(trial.config.get("step_s", 0))
        trial.report({{"score": {score}}})
"""
    (lab.folder / "curves.py").write_text(source)
    return lab.configure({"python": "curves.py:train"}, params, None, **settings)


def lengths(lab):
    return lab.trials("training_iteration")


@pytest.mark.parametrize("saves", [True, False])
@pytest.mark.parametrize("scheduler", ["fifo", "asha", AUTO], ids=["fifo", "asha", "auto"])
def test_a_run_ends_at_exactly_its_budget_and_goes_on_when_that_is_raised(lab, saves, scheduler):
    with_curves(lab, "x * t", saves, scheduler=scheduler, iteration_budget=101)
    assert "The iteration budget is spent" in lab.run(cpus=3).stderr
    assert len(lab.results()) == sum(lengths(lab)) == 101
    assert scheduler != "fifo" or "iteration_budget" in lab.trials("end_reason")

    journal = lab.facts()
    assert "--set iteration_budget=" in lab.resume().stderr
    assert lab.facts() == journal
    lab.resume("--set", "iteration_budget=150")
    assert len(lab.results()) == 150


def test_a_grid_and_num_samples_end_a_run_before_its_budget(new_lab):
    grid = with_curves(new_lab(), "x", params={"x": {"grid_search": [1, 2]}}, iteration_budget=99)
    few = with_curves(new_lab(), "x", num_samples=2, iteration_budget=99)
    for lab in (grid, few):
        assert "Done after" in lab.run().stderr
        assert lengths(lab) == [16, 16]


def test_auto_stops_early_where_first_results_tell_and_late_where_they_do_not(new_lab):
    def mean_length(score):
        lab = with_curves(new_lab(), score, scheduler=AUTO, search="random", iteration_budget=480)
        lab.run(cpus=1)
        return statistics.mean(lengths(lab))

    assert mean_length("x - 1 / t") < 3 < 5 < mean_length("x + 9 if t == 16 else noise")


@pytest.mark.parametrize("cpus", [1, 8])
@pytest.mark.parametrize(
    "settings",
    [
        {"scheduler": AUTO, "iteration_budget": 20},
        {"scheduler": AUTO, "iteration_budget": 100, "scope": "last"},
        {"scheduler": AUTO, "num_samples": 9},
        {"scheduler": "auto", "num_samples": 9},
        {"scheduler": "auto", "iteration_budget": 100},
        {"scheduler": "auto", "iteration_budget": 100, "stop": {"training_iteration": 16}},
    ],
    ids=str,
)
def test_auto_trains_its_best_trial_to_the_end(lab, settings, cpus):
    with_curves(lab, "x - 1 / t", **settings).run(cpus=cpus)
    best = lab.best()
    assert best["training_iteration"] == 16
    assert best["config"]["x"] >= sorted(config["x"] for config in lab.trials("config"))[-3]
    assert len(lengths(lab)) > 3


@pytest.mark.parametrize("budget", [20, 45])
def test_auto_keeps_the_end_of_its_budget_for_a_best_trial_that_is_the_slowest(lab, budget):
    score = "time.sleep(0.5 if x == 1 and t <= 2 else 0) or x - 1 / t"
    params = {"x": {"grid_search": [1] + [each / 100 for each in range(30)]}}
    with_curves(lab, score, params=params, scheduler=AUTO, iteration_budget=budget).run(cpus=8)
    best = lab.best()
    assert (best["config"]["x"], best["training_iteration"]) == (1, 16)


def test_auto_finishes_a_trial_within_a_time_budget(lab):
    params = {**X, "step_s": 0.03}
    with_curves(lab, "x - 1 / t", params=params, scheduler=AUTO, time_budget_s=5).run()
    assert lab.best()["training_iteration"] == 16
    assert len(lengths(lab)) > 5


def test_auto_has_a_trained_model_halfway_through_a_long_run(lab):
    with_curves(lab, "x - 1 / t", scheduler=AUTO, iteration_budget=200).run(cpus=1)
    first_half = lab.facts("result_reported")[:100]
    assert '"iteration": 16' in json.dumps(first_half)


def test_auto_trains_few_of_the_trials_that_stay_equal(lab):
    score = "round(40 * x) - 1 / t"
    with_curves(lab, score, scheduler=AUTO, search="random", iteration_budget=800).run(cpus=1)
    cells = [round(40 * t["config"]["x"]) for t in lab.trials() if t["training_iteration"] > 2]
    assert len(set(cells)) > 0.6 * len(cells)


@pytest.mark.parametrize("params", [X, {"x": {"grid_search": [0, 0.2, 0.4, 0.9, 0.6]}}], ids=str)
def test_auto_finds_a_parameter_that_acts_only_late(lab, params):
    score = "(x if t > 9 else 0) - 1 / t"
    with_curves(lab, score, params=params, scheduler=AUTO, iteration_budget=200).run(cpus=1)
    assert lengths(lab).count(16) >= 3
    assert lab.best()["config"]["x"] > 0.7


@pytest.mark.parametrize("saves", [True, False])
def test_auto_takes_nan_between_evaluations(lab, saves):
    score = "x * t if t % 4 == 0 else float('nan')"
    with_curves(lab, score, saves, scheduler=AUTO, iteration_budget=160).run()
    assert lab.best()["training_iteration"] == 16
    assert len(lengths(lab)) > 12


@pytest.mark.parametrize("cpus", [1, 8])
def test_auto_cuts_off_no_leader_that_cannot_be_saved(new_lab, cpus):
    for seed in range(3):
        lab = with_curves(new_lab(), "x * t", False, scheduler=AUTO, iteration_budget=75, seed=seed)
        assert "has not trained" not in lab.run(cpus=cpus).stderr
        assert lab.best()["training_iteration"] == 16


def test_a_winner_that_the_budget_has_cut_short_is_pointed_out(lab):
    with_curves(lab, "x * t", scheduler=AUTO, iteration_budget=9)
    assert "has not trained to its end" in lab.run().stderr


def test_auto_does_not_take_trials_that_have_yet_to_learn_for_equal(lab):
    with_curves(lab, "x * t if t > 4 else 0", scheduler=AUTO, search="random", num_samples=60)
    lab.run(cpus=1)
    assert sum(length > 4 for length in lengths(lab)) > 10


def test_auto_stops_a_trial_that_diverges(lab):
    with_curves(lab, "x * t if x < 0.5 or t < 2 else float('nan')", scheduler=AUTO, num_samples=40)
    lab.run(cpus=1)
    assert all(t["training_iteration"] <= 3 for t in lab.trials() if t["config"]["x"] >= 0.5)
    assert lab.best()["training_iteration"] == 16


@pytest.mark.parametrize("saves", [True, False])
def test_a_killed_run_under_auto_ends_as_a_whole_one(new_lab, saves):
    params = {**X, "step_s": 0.002}
    whole, killed = (
        with_curves(new_lab(), "x * t + noise", saves, params, scheduler=AUTO, iteration_budget=120)
        for _ in range(2)
    )
    whole.run(cpus=1)
    for results in (40, 90):
        process = killed.start(cpus=1)
        wait_for(lambda results=results: len(killed.facts("result_reported")) >= results)
        process.kill()
        killed.finish(process, -signal.SIGKILL)
    killed.run(cpus=1)
    assert killed.outcome() == whole.outcome()


def test_auto_stops_a_script_that_cannot_be_saved(lab):
    script = ["sh", "-c", "for t in 1 2 3 4 5 6 7 8; do echo score=$((t * $0)); done", "{x}"]
    params = {"x": {"randint": [100, 999]}}
    lab.configure({"script": script}, params, None, scheduler="auto", iteration_budget=80).run()
    assert sum(lengths(lab)) == 80
    assert max(lengths(lab)) == 8
    assert "scheduler" in lab.trials("end_reason")


@pytest.mark.parametrize("saves", [True, False])
def test_a_budget_that_covers_a_whole_grid_finds_a_slow_starter(lab, saves):
    grid = {"x": {"grid_search": list(range(8))}}
    with_curves(
        lab, "x + t if t > 12 else t / 99 - x", saves, grid, scheduler=AUTO, iteration_budget=200
    )
    assert "Done after" in lab.run().stderr
    assert lengths(lab) == [16] * 8
    assert lab.best()["config"] == {"x": 7}


def test_a_trial_that_takes_the_last_iteration_still_returns(lab):
    with_curves(lab, "x * t", saves=False, iteration_budget=48).run(cpus=1)
    assert lab.trials("end_reason") == ["finished"] * 3


def test_auto_compares_trials_that_are_evaluated_at_different_iterations(lab):
    score = "x - 1 / t if t % (9 + hash(str(x)) % 6) == 0 or t == 64 else None"
    scheduler = {"type": "auto", "max_t": 64}
    with_curves(lab, score, length=64, scheduler=scheduler, search="random", iteration_budget=640)
    lab.run(cpus=1)
    assert lab.best()["training_iteration"] == 64
    assert all(t["config"]["x"] > 0.5 for t in lab.trials() if t["training_iteration"] == 64)
