"""Experiments whose trials train in the lanes of a worker."""

import sys

import pytest
from rl_settings import DOMAINS, RATE, RETURN, SMALL

FASHION = {
    "lr": RATE,
    "weight_decay": {"choice": [0, 0.01]},
    "batch_size": 1001,
    "model": {"width": 9, "dropout": {"choice": [0, 0.3]}},
}
BUILT_INS = [*SMALL, "fashion_mlp"]


def synchronous_pbt(mutations, interval):
    options = {"hyperparam_mutations": mutations, "perturbation_interval": interval}
    return {"type": "pbt", "synch": True, **options}


def built_in(lab, name, steps, params=None, **settings):
    """Its trials differ in every hyperparameter that they may differ in within one stack."""
    settings["stop"] = {"training_iteration": steps}
    if name == "fashion_mlp":
        return lab.configure(name, FASHION | (params or {}), None, metric="accuracy", **settings)
    own = {key: domain for key, domain in DOMAINS[name].items() if "randint" not in domain}
    if name.startswith("ppo"):
        own["grad_clip"] = {"choice": [0, 0.1, 5]}
    params = SMALL[name] | own | (params or {})
    return lab.configure(name.split("_")[0], params, None, metric=RETURN, **settings)


def stacked_source(lab, source, params, **settings):
    """For a class `Sweep`, whose source may use the parts of the example."""
    (lab.folder / "sweep.py").write_text(PRELUDE + source)
    trainable = {"python": "sweep.py:Sweep", "interpreter": sys.executable}
    return lab.configure(trainable, params, None, **{"metric": "loss", "mode": "min", **settings})


PRELUDE = """
import torch, tune
from torch import nn

def loss(model, x, y):
    return nn.functional.mse_loss(model(x), y)

class Line(tune.Stacked):
    def setup(self, config):
        self.x = torch.randn(24, 3).to(self.device)
        self.y = self.x.sum(1, keepdim=True)

    def build(self, config):
        return nn.Linear(3, 1), {"lr": config["lr"]}

    def step(self, stack):
        for x, y in stack.batches(self.x, self.y, size=8):
            stack.update(loss, x, y)
        return {"loss": stack.evaluate(loss, self.x, self.y)}
"""


def numbers(value):
    if isinstance(value, dict):
        return [number for key in sorted(value) for number in numbers(value[key])]
    return [value]


def expect_alike(lab, other, rel):
    """Both have the same trials and iterations, with metrics that differ by `rel` at most."""
    ours, theirs = lab.outcome(), other.outcome()
    assert [row[:3] for row in ours] == [row[:3] for row in theirs]
    for (*_, metrics), (*_, expected) in zip(ours, theirs):
        assert numbers(metrics) == pytest.approx(numbers(expected), rel=rel, abs=rel / 100)
