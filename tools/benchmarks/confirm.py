"""The true regret of a search's winner before and after `tune confirm`, on the RL tables."""

from __future__ import annotations

import argparse
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmarks.measuring import TUNE, WORKERS, print_table, run_command, scratch
from tools.benchmarks.search_runs import leaves, param_space
from tools.benchmarks.search_tasks import Table

TRIALS = 100


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds curves/")
    parser.add_argument("--seeds", type=int, default=30, help="searches of each table")


def _ask(*arguments: str | Path) -> Any:
    return json.loads(subprocess.check_output([TUNE, *arguments, "--json"]))


def search_and_confirm(file: Path, table: Table, config: dict[str, Any]) -> list[float]:
    """The regrets of both winners, whether the second was decided, and by how many runs."""
    space = {**param_space(table.space), "table": str(file)}
    with scratch() as folder:
        command = run_command(folder, {**config, "param_space": space}, cpus=1)
        subprocess.run([*command, "--quiet"], check=True, capture_output=True)
        best = _ask("best", folder / "experiment")
        outcome = _ask("confirm", folder / "experiment", "--quiet", "--cpus=1")
    winners = [best, outcome["trials"][0]]
    regrets = [table.regret(leaves(each["config"]), each["training_iteration"]) for each in winners]
    return [*regrets, outcome["decided"], sum(each["runs"] for each in outcome["trials"])]


def run(runs: int, data: Path, seeds: int) -> None:
    rows = [["table", "best of the search", "confirmed", "gain", "decided", "runs"]]
    measured = {}
    for file in sorted(data.resolve().glob("curves/*.json")):
        if not (table := Table(file)).is_rl:
            continue
        config = {key: json.loads(file.read_text())[key] for key in ("metric", "mode")}
        config |= {"trainable": "table", "num_samples": TRIALS, "tensorboard": False}
        config["checkpoint"] = {"keep_best": 0, "at_end": False}
        with ThreadPoolExecutor(WORKERS) as pool:
            jobs = [
                pool.submit(search_and_confirm, file, table, {**config, "seed": seed})
                for seed in range(seeds)
            ]
        measured[file.stem] = np.array([job.result() for job in jobs], dtype=float)
    measured["all"] = np.concatenate(list(measured.values()))
    for name, values in measured.items():
        before, after, decided, trained = values.mean(axis=0)
        error = (values[:, 0] - values[:, 1]).std(ddof=1) / len(values) ** 0.5
        gain = f"{before - after:.2f} ± {error:.2f}"
        rows.append(
            [name, f"{before:.2f}", f"{after:.2f}", gain, f"{decided:.0%}", f"{trained:.0f}"]
        )
    print_table(rows)
