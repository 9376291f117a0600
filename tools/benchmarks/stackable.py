"""The searches that `batch` and `gpu-batch` time: trials that differ in their learning rate."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, NamedTuple

from tools.benchmarks.measuring import BUILD


class Search(NamedTuple):
    label: str
    trainable: object
    params: dict[str, Any]
    metric: str
    trials: int
    iterations: int

    def config(self, **settings: object) -> dict[str, object]:
        return {
            "trainable": self.trainable,
            "param_space": {"lr": {"loguniform": [1e-4, 3e-3]}, **self.params},
            "metric": self.metric,
            "mode": "max",
            "num_samples": self.trials,
            "stop": {"training_iteration": self.iterations},
            **settings,
        }


def in_python(file: Path, name: str) -> dict[str, str]:
    return {"python": f"{file}:{name}", "interpreter": sys.executable}


def _agent(name: str, width: int, trials: int, iterations: int) -> Search:
    params = {"env": "Pendulum-v1", "model": {"fcnet_hiddens": [width, width]}}
    label = f"`{name}`, {width} x {width}"
    return Search(label, name, params, "timesteps_total", trials, iterations)


def _fashion(width: int, trials: int) -> Search:
    label = f"`fashion_mlp`, width {width}"
    return Search(label, "fashion_mlp", {"model": {"width": width}}, "accuracy", trials, 4)


SEARCHES = {
    "ppo": _agent("ppo", 64, trials=32, iterations=4),
    "sac": _agent("sac", 64, trials=16, iterations=2),
    "fashion": _fashion(64, trials=16),
    "python": Search(
        "the Python example",
        in_python(BUILD.parent / "configs/programs/spirals_stacked.py", "Sweep"),
        {"width": 32, "weight_decay": 1e-5},
        "accuracy",
        trials=256,
        iterations=16,
    ),
    "ddpg-wide": _agent("ddpg", 256, trials=4, iterations=1),
    "sac-wide": _agent("sac", 256, trials=4, iterations=1),
    "fashion-wide": _fashion(256, trials=4),
}
