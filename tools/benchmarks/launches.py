"""Kernel launches and blocking copies of each built-in trainable, on the simulated GPU."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from typing import Any

from tools.benchmarks.measuring import BUILD, print_table, run_command, scratch, seconds_to_run

SIMULATED = BUILD.parent / "tests/simulated_cuda/run"
PENDULUM = {"env": "Pendulum-v1"}
# The label, the trainable, its parameters, a unit of work, and how many of those an iteration has.
CASES: list[tuple[str, str, dict[str, Any], str, int]] = [
    ("`fashion_mlp`", "fashion_mlp", {}, "minibatch", math.ceil(50_000 / 128)),
    ("`ppo`, CartPole", "ppo", {"env": "CartPole-v1"}, "iteration", 1),
    ("`ppo`, Pendulum", "ppo", PENDULUM, "iteration", 1),
    ("`ddpg`, Pendulum", "ddpg", PENDULUM, "step", 1000),
    ("`sac`, Pendulum", "sac", PENDULUM, "step", 1000),
]
#: By kind, which is "launch" or "copy", and by op or cause.
Counts = Counter[tuple[str, str]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by-op", action="store_true", help="list each op's count too")


def counts_of_run(trainable: str, params: dict[str, Any], iterations: int) -> Counts:
    config = {
        "trainable": trainable,
        "param_space": params,
        "metric": "accuracy" if trainable == "fashion_mlp" else "timesteps_total",
        "mode": "max",
        "stop": {"training_iteration": iterations},
        "resources_per_trial": {"gpu": 1},
        "checkpoint": {"frequency": 0, "at_end": False, "keep_best": 0},
    }
    with scratch() as folder:
        variables = ["--unset=CUDA_VISIBLE_DEVICES", f"SIMULATED_CUDA_COUNTS={folder}/counts"]
        seconds_to_run(["env", *variables, SIMULATED, *run_command(folder, config)])
        lines = (folder / "counts").read_text().splitlines()
    counts: Counts = Counter()
    for kind, count, name in (line.split(" ", 2) for line in lines):
        counts[kind, name] += int(count)
    return counts


def counts_of_iteration(trainable: str, params: dict[str, Any]) -> Counts:
    """A run of two iterations less a run of one, so that start-up cancels out."""
    return counts_of_run(trainable, params, 2) - counts_of_run(trainable, params, 1)


def total(counts: Counts, kind: str) -> int:
    return sum(count for (each, _), count in counts.items() if each == kind)


def run(runs: int, by_op: bool) -> None:
    """The counts are the same in every run."""
    rows = [["trainable", "for each", "launches", "blocking copies"]]
    for label, trainable, params, unit, units in CASES:
        counts = counts_of_iteration(trainable, params)
        launches, copies = (total(counts, kind) / units for kind in ("launch", "copy"))
        rows.append([label, unit, f"{launches:,.0f}", f"{round(copies, 2):,g}"])
        for (kind, name), count in counts.most_common() if by_op else ():
            print(f"{label:18}{count / units:10.2f} {kind:7}{name}")
    print_table(rows)
