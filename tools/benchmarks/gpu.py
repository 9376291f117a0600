"""Trials an hour of fashion_mlp on one GPU, by its share and with or without reuse."""

from __future__ import annotations

import shutil

from tools.benchmarks.measuring import print_table, run_command, scratch, seconds_to_run, spread

TRIALS = 16


def trials_an_hour(share: float, reuse: bool) -> float:
    config = {
        "trainable": "fashion_mlp",
        "metric": "accuracy",
        "mode": "max",
        "num_samples": TRIALS,
        "param_space": {"epochs": 2},
        "resources_per_trial": {"gpu": share},
        "reuse_actors": reuse,
    }
    with scratch() as folder:
        return 3600 * TRIALS / seconds_to_run([*run_command(folder, config, cpus=8), "--gpus=0"])


def run(runs: int) -> None:
    if shutil.which("nvidia-smi") is None:
        print("Skipped the GPU benchmark: there is no NVIDIA GPU.")
        return
    rows = [["share", "trials/h with reuse", "without"]]
    for share in (1, 0.25, 0.125):
        rates = [[trials_an_hour(share, reuse) for _ in range(runs)] for reuse in (True, False)]
        rows.append([str(share), *map(spread, rates)])
    print_table(rows)
