"""The searchers and `patience`, through the real command. tests/search has the rest."""

import signal

import pytest
from harness import wait_for

EACH = pytest.mark.parametrize("search", ["sobol", "tpe", "gp"])


@EACH
def test_twelve_configs_and_fifty_samples_give_twelve_trials_and_a_notice(lab, search):
    params = {"x": {"randint": [0, 4]}, "steps": {"choice": [1, 2, 3]}}
    finished = lab.configure("walk", params, search=search, num_samples=50).run()
    assert "the search space is spent after 12 trials" in finished.stderr
    assert len({str(config) for config in lab.trials("config")}) == len(lab.trials()) == 12


@EACH
@pytest.mark.parametrize(
    "scheduler", ["asha", {"type": "asha", "promotion": True}], ids=["stopping", "promotion"]
)
def test_a_killed_search_ends_as_a_whole_one(new_lab, search, scheduler):
    params = {"x": {"uniform": [0, 1]}, "steps": 5, "step_s": 0.005, "track": True}
    whole, killed = (
        new_lab().configure("walk", params, search=search, scheduler=scheduler, num_samples=30)
        for _ in range(2)
    )
    whole.run(cpus=1)
    process = killed.start(cpus=1)
    wait_for(lambda: len(killed.facts("trial_created")) >= 15)
    process.kill()
    killed.finish(process, -signal.SIGKILL)
    killed.run(cpus=1)
    assert killed.outcome() == whole.outcome()


def test_patience_stops_a_trial_that_has_not_improved_for_so_many_results(lab):
    curves = [
        [1, 2, 2, 1, 0, 9],
        [1, 0, 0, 2, 0, 0, 3],
        [None] * 5 + [1, 0, 0, 0, 9],
        ["NaN"] * 9,
        [1, None, None, None, 0, 0, 0, 9],
    ]
    lab.configure("walk", {"curve": {"grid_search": curves}, "track": True}, patience=3).run()
    assert lab.trials("training_iteration") == [5, 7, 9, 3, 7]
    journal = lab.facts()
    lab.resume()
    assert lab.facts() == journal
    lab.resume("--set", "patience=4")
    assert lab.trials("training_iteration") == [6, 7, 10, 4, 8]
