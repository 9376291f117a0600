"""What 4 members reach under random search, PBT and PB2, with the same training."""

from __future__ import annotations

import math
import statistics
import sys
from typing import Any

from tools.benchmarks.measuring import BUILD, print_table, results_of

DRIFT: dict[str, Any] = {
    "trainable": {"command": [str(BUILD / "tests/population_worker")], "name": "drift"},
    "param_space": {"lr": {"loguniform": [1e-5, 1e-1]}, "mix": {"uniform": [0, 1]}},
    "metric": "score",
    "stop": {"training_iteration": 100},
}
FASHION: dict[str, Any] = {
    "trainable": "fashion_mlp",
    "param_space": {
        "lr": {"loguniform": [1e-5, 1e-1]},
        "weight_decay": {"loguniform": [1e-7, 1e-2]},
    },
    "metric": "accuracy",
    "stop": {"training_iteration": 12},
}
METHODS = {"random search": "fifo", "PBT": "pbt", "PB2": "pb2"}


def best_at_end(problem: dict[str, Any], kind: str, interval: int, seed: int) -> float:
    scheduler: dict[str, object] = {"type": kind}
    if kind != "fifo":
        key = "hyperparam_mutations" if kind == "pbt" else "hyperparam_bounds"
        scheduler |= {key: problem["param_space"], "perturbation_interval": interval, "synch": True}
    config = {**problem, "mode": "max", "num_samples": 4, "seed": seed, "scheduler": scheduler}
    return max(
        float(row["metrics"][problem["metric"]])
        for row in results_of(config)
        if row["training_iteration"] == problem["stop"]["training_iteration"]
    )


def mean_and_error(values: list[float]) -> str:
    error = statistics.stdev(values) / math.sqrt(len(values))
    return f"{statistics.mean(values):.2f} ± {error:.2f}"


def run(runs: int) -> None:
    rows = [["problem", "seeds", *METHODS, "PBT less random", "PB2 less PBT"]]
    for label, problem, interval, seeds, scale in [
        ("`drift`, score", DRIFT, 4, 10 * runs, 1),
        ("`fashion_mlp`, % right", FASHION, 1, 2 * runs, 100),
    ]:
        ends = [
            [scale * best_at_end(problem, kind, interval, seed) for seed in range(seeds)]
            for kind in METHODS.values()
        ]
        leads = [[b - a for a, b in zip(old, new)] for old, new in zip(ends, ends[1:])]
        rows.append([label, str(seeds), *map(mean_and_error, ends + leads)])
        print(*rows[-1], sep="; ", file=sys.stderr)
    print_table(rows)
