"""Trials an hour on one GPU, beside plain PyTorch processes, with and without MPS."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from tools.benchmarks.cards import MPS_CONTROL, sharing, visible_cards
from tools.benchmarks.measuring import TUNE, print_table, run_command, scratch, spread

PROGRAM = Path(__file__).with_name("fashion_torch.py")
Configs = list[dict[str, Any]]
#: The seconds that all trials took, and each one's best accuracy.
Outcome = tuple[float, list[float]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 4, 8], metavar="TRIALS")


def make_configs(trials: int, epochs: int) -> Configs:
    shared = {"epochs": epochs, "batch_size": 128, "model": {"width": 128, "dropout": 0.1}}
    return [{"lr": 3e-4 * 10 ** (each / trials), **shared} for each in range(trials)]


def in_processes(reuse: bool, configs: Configs, at_once: int, env: dict[str, str]) -> Outcome:
    def train(part: Configs) -> list[float]:
        command = [sys.executable, str(PROGRAM), *map(json.dumps, part)]
        printed = subprocess.check_output(command, env={**env, "OMP_NUM_THREADS": "1"})
        return list(map(float, printed.split()))

    processes = min(at_once, len(configs)) if reuse else len(configs)
    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        parts = list(pool.map(train, (configs[first::processes] for first in range(processes))))
    return time.perf_counter() - start, [each for part in parts for each in part]


def under_tune(trainable: object, configs: Configs, at_once: int, env: dict[str, str]) -> Outcome:
    config = {
        "trainable": trainable,
        "metric": "accuracy",
        "mode": "max",
        "param_space": {**configs[0], "lr": {"grid_search": [each["lr"] for each in configs]}},
        "resources_per_trial": {"gpu": 1 / at_once},
    }
    with scratch() as folder:
        command = [*run_command(folder, config, cpus=at_once), "--quiet"]
        start = time.perf_counter()
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        lines = subprocess.check_output([TUNE, "export", folder / "experiment", "--format=jsonl"])
    best = [0.0] * len(configs)
    for row in map(json.loads, lines.splitlines()):
        best[row["trial"]] = max(best[row["trial"]], row["metrics"]["accuracy"])
    return seconds, best


CONTENDERS = {
    "PyTorch, a process a trial": partial(in_processes, False),
    "PyTorch, a loop a process": partial(in_processes, True),
    "tune, Python": partial(
        under_tune, {"python": f"{PROGRAM}:train", "interpreter": sys.executable}
    ),
    "tune, C++": partial(under_tune, "fashion_mlp"),
}


def run(runs: int, trials: int, epochs: int, at_once: list[int]) -> None:
    cards = visible_cards()
    if not cards:
        sys.exit("bench: PyTorch sees no GPU here. Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    has_mps = shutil.which(MPS_CONTROL) is not None
    settings = [(count, False) for count in at_once]
    settings += [(count, True) for count in at_once if count > 1 and has_mps]
    configs = make_configs(trials, epochs)
    accuracies: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    rows = [["trials at once", "MPS", *CONTENDERS]]
    for count, mps in settings:
        rows.append([str(count), "yes" if mps else "no"])
        for name, contender in CONTENDERS.items():
            try:
                with sharing(cards[0], os.environ, mps) as environment:
                    outcomes = [contender(configs, count, environment) for _ in range(runs)]
                accuracies[name] += [mean(each) for _, each in outcomes]
                rows[-1].append(spread([3600 * trials / seconds for seconds, _ in outcomes]))
            except subprocess.CalledProcessError:  # as on an exclusive card without MPS
                rows[-1].append("failed")
            print(f"{count} at once, MPS {mps}, {name}: {rows[-1][-1]}", file=sys.stderr)
    means = (f"{mean(each):.1%}" if each else "" for each in accuracies.values())
    rows.append(["mean accuracy", "", *means])
    print(
        f"Trials an hour on {cards[0].name}, with {len(os.sched_getaffinity(0))} CPUs: "
        f"{trials} trials of {epochs} epochs, start-up included, median of {runs}.\n"
    )
    print_table(rows)
    if not has_mps:
        print(f"\nMPS was not measured: there is no {MPS_CONTROL} on PATH.")
