"""Trials an hour on one GPU with `trials_per_worker`, beside sharing it by processes."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from statistics import median

from tools.benchmarks.cards import MPS_CONTROL, Card, sharing, visible_cards
from tools.benchmarks.measuring import TUNE, figure, print_table, run_command, scratch
from tools.benchmarks.stackable import SEARCHES, Search


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=SEARCHES, default=["ppo", "sac", "fashion"])
    parser.add_argument("--processes", type=int, nargs="+", default=[4, 12], metavar="COUNT")
    parser.add_argument("--lanes", type=int, nargs="+", default=[32, 128], metavar="COUNT")


def rate(search: Search, processes: int, lanes: int, env: dict[str, str]) -> float:
    """All trials run at once. Each one's first iteration warms the card up, and is not timed."""
    config = search.config(
        num_samples=processes * lanes,
        trials_per_worker=lanes,
        resources_per_trial={"gpu": int(1000 / processes) / 1000},
        stop={"training_iteration": search.iterations + 1},
    )
    with scratch() as folder:
        command = [*run_command(folder, config, cpus=processes), "--quiet"]
        subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
        lines = subprocess.check_output([TUNE, "export", folder / "experiment", "--format=jsonl"])
    times = defaultdict(list)
    for row in map(json.loads, lines.splitlines()):
        times[row["trial"]].append(row["time_total_s"])
    return float(sum(3600 / (max(each) - min(each)) for each in times.values()))


def row_of(
    search: Search, card: Card, settings: list[tuple[int, int, bool]], runs: int
) -> list[str]:
    rates = {}
    for processes, lanes, mps in settings:
        try:
            with sharing(card, os.environ, mps) as environment:
                found = median(rate(search, processes, lanes, environment) for _ in range(runs))
        except subprocess.CalledProcessError:  # as on an exclusive card without MPS
            found = 0
        rates[processes, lanes, mps] = found
        print(f"{search.label}, {processes} x {lanes}, MPS {mps}: {found:.0f}", file=sys.stderr)
    stacked = max(found for (_, lanes, _), found in rates.items() if lanes > 1)
    shared = max(found for (_, lanes, _), found in rates.items() if lanes == 1)
    gains = [stacked / each if each else 0 for each in (rates[1, 1, False], shared)]
    cells = (figure(each) if each else "failed" for each in (*rates.values(), *gains))
    return [search.label, *cells]


def run(runs: int, only: list[str], processes: list[int], lanes: list[int]) -> None:
    cards = visible_cards()
    if not cards:
        sys.exit("bench: PyTorch sees no GPU here. Check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    has_mps = shutil.which(MPS_CONTROL) is not None
    columns = {"one at a time": (1, 1, False)}
    for count in processes:
        columns[f"{count} processes{', MPS' if has_mps else ''}"] = (count, 1, has_mps)
    columns |= {f"{count} lanes": (1, count, False) for count in lanes}
    rows = [row_of(SEARCHES[name], cards[0], list(columns.values()), runs) for name in only]
    print(f"Trials an hour on {cards[0].name}, without start-up, median of {runs}.\n")
    print_table([["", *columns, "lanes over one", "over processes"], *rows])
    if not has_mps:
        print(f"\nMPS was not measured: there is no {MPS_CONTROL} on PATH.")
