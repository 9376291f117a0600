"""What must hold of PyTorch under PBT, on any device."""

import pytest

FACTORS = {
    None: lambda step: 1,
    "exponential": lambda step: 0.9**step,
    "lambda": lambda step: step / (step + 2),
}


def population(lab, steps, params, **settings):
    mutations = {"lr": {"loguniform": [1e-4, 1e-1]}}
    scheduler = {
        "type": "pbt",
        "hyperparam_mutations": mutations,
        "perturbation_interval": 3,
        "synch": True,
    }
    settings |= {"num_samples": 4, "scheduler": scheduler, "stop": {"training_iteration": steps}}
    return lab.configure_python("regress", params, "pytorch_worker.py", **settings)


def check_rates(lab):
    """The rate in use is the logged one, times the schedule's factor at that step."""
    assert len(lab.facts("trial_exploited")) >= 3
    for row in lab.results():
        metrics, step = row["metrics"], row["training_iteration"] - 1
        factor = FACTORS[row["config"].get("schedule")](step)
        assert metrics["lr"] == pytest.approx(
            row["config"]["lr"] * factor, rel=1e-12 if factor != 1 else 0, abs=0
        )
        assert metrics["told_lr"] == metrics["lr"]
        assert metrics["steps"] == step + 1
        # Any other optimizer would have to wait for the device at each step to read its count.
        counts_on_device = {"fused", "capturable"} & set(row["config"].get("adam", {}))
        assert metrics["steps_on"] == (metrics["device"] if counts_on_device else "cpu")
