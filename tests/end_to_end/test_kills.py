"""`kill -9` at random instants leaves what an undisturbed run does."""

import random
import signal
import time

import pytest
from harness import wait_for
from stacking import BUILT_INS, built_in, synchronous_pbt

FULL = pytest.mark.full


def kill_repeatedly(lab, kills, cpus, longest_s):
    """Each kill comes at a random time after the start or, every other time, after new progress."""
    chance = random.Random(kills)
    journal = lab.dir / "journal.jsonl"

    def results():
        return journal.read_bytes().count(b"result_reported") if journal.exists() else 0

    for kill in range(kills):
        before = results()
        process = lab.start("--quiet", cpus=cpus)
        if kill % 2:
            wait_for(
                lambda before=before, process=process: (
                    results() > before or process.poll() is not None
                )
            )
        time.sleep(chance.uniform(0, longest_s))
        process.kill()
        lab.finish(process, -signal.SIGKILL)
    lab.run(cpus=cpus)
    assert lab.facts("attempt_failed") == []


def check(new_lab, configure, kills, cpus, longest_s):
    undisturbed, killed = configure(new_lab()), configure(new_lab())
    undisturbed.run(cpus=cpus)
    kill_repeatedly(killed, kills, cpus, longest_s)
    assert killed.outcome() == undisturbed.outcome()
    assert killed.trials("status") == undisturbed.trials("status")
    assert all(killed.trials("checkpoint")) == all(undisturbed.trials("checkpoint"))
    assert len(list(killed.dir.glob("trials/*/params.json"))) == len(killed.trials())


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=FULL)])
@pytest.mark.parametrize(("scheduler", "cpus"), [("asha", 1), ("median", 1), ("fifo", 2)])
def test_a_toy_ends_the_same(new_lab, scheduler, cpus, kills):
    params = {"x": {"uniform": [0, 1]}, "track": True, "step_s": 0.005, "steps": 8}
    settings = {"scheduler": scheduler, "num_samples": 6 * kills, "checkpoint": {"frequency": 3}}
    check(new_lab, lambda lab: lab.configure("walk", params, **settings), kills, cpus, 0.05)


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=FULL)])
@pytest.mark.parametrize(
    ("kind", "key"), [("pbt", "hyperparam_mutations"), ("pb2", "hyperparam_bounds")]
)
def test_a_synchronous_population_on_two_slots_ends_the_same(new_lab, kind, key, kills):
    params = {"track": True, "step_s": 0.005, "steps": 5 * kills}
    scheduler = {
        "type": kind,
        key: {"x": {"uniform": [0, 1]}},
        "perturbation_interval": 3,
        "synch": True,
    }
    settings = {"scheduler": scheduler, "num_samples": 6, "checkpoint": {"frequency": 2}}
    check(new_lab, lambda lab: lab.configure("walk", params, **settings), kills, 2, 0.05)


@pytest.mark.parametrize("kills", [4, pytest.param(60, marks=FULL)])
def test_a_synchronous_population_in_lanes_ends_the_same(new_lab, kills):
    params = {"sleep_us": 5000, "steps": 15 * kills, "quiet": True}
    mutations = {"x": {"uniform": [0, 1]}, "shape": [1, 2]}
    settings = {"num_samples": 7, "trials_per_worker": 3, "checkpoint": {"frequency": 2}}
    settings["scheduler"] = synchronous_pbt(mutations, 3)
    check(
        new_lab,
        lambda lab: lab.configure("walker", params, "lane_worker", **settings),
        kills,
        2,
        0.05,
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "ppo_discrete" else FULL) for name in BUILT_INS]
)
def test_a_built_in_in_lanes_under_synchronous_pbt_ends_the_same(new_lab, name):
    def configure(lab):
        scheduler = synchronous_pbt({"lr": {"loguniform": [1e-4, 1e-2]}}, 2)
        steps = 9 if name == "fashion_mlp" else 40
        return built_in(lab, name, steps, num_samples=5, trials_per_worker=3, scheduler=scheduler)

    check(new_lab, configure, 4, 2, 0.03)


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=[FULL, pytest.mark.unsanitized])])
def test_fashion_mlp_with_adam_ends_the_same(new_lab, kills):
    params = {"lr": {"loguniform": [1e-3, 1e-2]}, "lr_decay": 0.9, "epochs": 3 + kills}
    params |= {"batch_size": 512, "model": {"width": 32, "dropout": 0.1}}
    settings = {"metric": "accuracy", "num_samples": 2 + kills // 4, "checkpoint": {"frequency": 2}}
    check(
        new_lab, lambda lab: lab.configure("fashion_mlp", params, None, **settings), kills, 2, 0.3
    )


@pytest.mark.parametrize(
    ("x", "samples", "scheduler"),
    [
        ({"uniform": [0, 1]}, 40, "fifo"),
        ({"grid_search": list(range(40))}, 1, "fifo"),
        ({"uniform": [0, 1]}, 40, "asha"),
    ],
)
def test_forty_trials_killed_after_ten_are_the_same_forty(new_lab, x, samples, scheduler):
    params = {"x": x, "steps": 5, "step_s": 0.005}
    undisturbed, lab = (
        new_lab().configure("walk", params, num_samples=samples, scheduler=scheduler)
        for _ in range(2)
    )
    undisturbed.run(cpus=1)
    process = lab.start(cpus=1)
    wait_for(lambda: len(lab.facts("trial_ended")) >= 10)
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    lab.run(cpus=1)
    assert lab.outcome() == undisturbed.outcome()
    assert len(lab.facts("trial_started")) <= 41
