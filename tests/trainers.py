"""The trainables of framework_trainers.py, and what must hold of their results."""

import pytest
from populations import exploits

EACH_FRAMEWORK = pytest.mark.parametrize("framework", ["lightning", "transformers"])
MUTATIONS = {"lr": {"uniform": [0.01, 0.1]}, "decay": {"uniform": [0, 1]}, "batch": [2, 4, 6, 12]}
PBT = {"type": "pbt", "synch": True, "resample_probability": 1, "hyperparam_mutations": MUTATIONS}


def trainer(lab, framework, params=None, **settings):
    lab.environment["HF_HUB_OFFLINE"] = "1"
    params = {
        **({} if settings.get("scheduler") is PBT else {"lr": 0.05, "decay": 0, "batch": 4}),
        **(params or {}),
    }
    return lab.configure_python(
        f"with_{framework}",
        params,
        "framework_trainers.py",
        metric="eval_loss",
        mode="min",
        **settings,
    )


def outcome(lab):
    """Without the Trainer's timings."""
    return [
        (
            *place,
            {name: each for name, each in metrics.items() if not name.endswith(("time", "second"))},
        )
        for *place, metrics in lab.outcome()
    ]


def expect_clones_to_follow_their_configs(lab, workers=1):
    """Each epoch's last step is at the rate that a linear decay over four epochs has there."""
    for row in lab.results():
        config, metrics, epoch = row["config"], row["metrics"], row["training_iteration"]
        steps = 24 // workers // config["batch"]
        rate = config["lr"] * (1 - (epoch * steps - 1) / (4 * steps))
        assert metrics["eval_moved"] == pytest.approx(rate, rel=1e-4)
        assert metrics["eval_decay"] == pytest.approx(config["decay"])
        assert metrics["eval_buffer"] == pytest.approx(config["decay"])
        assert metrics.get("eval_progress", epoch / 4) == epoch / 4
        assert metrics["eval_rows"] == 24 // workers * epoch
    assert set(lab.trials("training_iteration")) == {4}
    for each in (found := exploits(lab)):
        steps = 24 // workers // each["after"]["config"]["batch"]
        assert (
            each["after"]["metrics"]["eval_moments"]
            == each["donor"]["metrics"]["eval_moments"] + steps
        )
    assert any(
        each["after"]["config"]["batch"] != each["donor"]["config"]["batch"] for each in found
    )
    assert lab.status()["warnings"] == []
