"""Kernel launches and blocking copies of each built-in trainable, on the simulated GPU."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from typing import Any

from tools.benchmarks.measuring import BUILD, print_table, run_command, scratch, seconds_to_run

SIMULATED = BUILD.parent / "tests/simulated_cuda/run"
# Sizes change no count, and the simulated GPU computes on the CPU.
NARROW = {"model": {"fcnet_hiddens": [16, 16]}}
PENDULUM = {"env": "Pendulum-v1", **NARROW}
OFF_POLICY = {**PENDULUM, "train_batch_size": 8}
# The label, the trainable, its parameters, a unit of work, and how many of those an iteration has.
CASES: list[tuple[str, str, dict[str, Any], str, int]] = [
    ("`fashion_mlp`", "fashion_mlp", {"model": {"width": 8}}, "minibatch", math.ceil(50_000 / 128)),
    ("`ppo`, CartPole", "ppo", {"env": "CartPole-v1", **NARROW}, "iteration", 1),
    ("`ppo`, Pendulum", "ppo", PENDULUM, "iteration", 1),
    ("`ddpg`, Pendulum", "ddpg", OFF_POLICY, "step", 1000),
    ("`sac`, Pendulum", "sac", OFF_POLICY, "step", 1000),
]
#: By kind, which is "launch" or "copy", and by op or cause.
Counts = Counter[tuple[str, str]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by-op", action="store_true", help="list each op's count too")
    parser.add_argument("--lanes", type=int, default=32, help="the size of the stack")


def counts_of_run(trainable: str, params: dict[str, Any], iterations: int, lanes: int) -> Counts:
    config = {
        "trainable": trainable,
        "param_space": params,
        "metric": "accuracy" if trainable == "fashion_mlp" else "timesteps_total",
        "mode": "max",
        "stop": {"training_iteration": iterations},
        "num_samples": lanes,
        "trials_per_worker": lanes,
        "resources_per_trial": {"gpu": 1},
        "checkpoint": {"frequency": 0, "at_end": False, "keep_best": 0},
    }
    with scratch() as folder:
        variables = ["--unset=CUDA_VISIBLE_DEVICES", f"SIMULATED_CUDA_COUNTS={folder}/counts"]
        seconds_to_run(["env", *variables, SIMULATED, *run_command(folder, config, 1)])
        lines = (folder / "counts").read_text().splitlines()
    counts: Counts = Counter()
    for kind, count, name in (line.split(" ", 2) for line in lines):
        counts[kind, name] += int(count)
    return counts


def counts_of_iteration(trainable: str, params: dict[str, Any], lanes: int = 1) -> Counts:
    """A run of two iterations less a run of one, so that start-up cancels out."""
    return counts_of_run(trainable, params, 2, lanes) - counts_of_run(trainable, params, 1, lanes)


def total(counts: Counts, kind: str) -> int:
    return sum(count for (each, _), count in counts.items() if each == kind)


def run(runs: int, by_op: bool, lanes: int) -> None:
    """The counts are the same in every run."""
    rows = [["trainable", "for each", "launches", f"with {lanes} lanes", "blocking copies"]]
    for label, trainable, params, unit, units in CASES:
        alone, stacked = (counts_of_iteration(trainable, params, size) for size in (1, lanes))
        launches = (f"{total(counts, 'launch') / units:,.0f}" for counts in (alone, stacked))
        rows.append([label, unit, *launches, f"{total(alone, 'copy')} an iteration"])
        for key, _ in (alone | stacked).most_common() if by_op else ():
            print(f"{label:18}{alone[key] / units:10.2f}{stacked[key] / units:10.2f}", *key)
    print_table(rows)
