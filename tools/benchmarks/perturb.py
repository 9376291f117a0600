"""What an exploit and a PB2 proposal cost, under tune and under Ray Tune with reuse."""

from __future__ import annotations

import subprocess
import sys
from collections import defaultdict
from statistics import median
from typing import Any

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, figure, print_table, results_of, spread

SECONDS = 12
STEP_S = 0.05
ROWS = 300


def exploit_ms(stamps: list[dict[str, Any]]) -> float:
    """The median time from a loser's last result to its first as a clone."""
    own = [stamp for stamp in stamps if stamp["trial"] == 0]
    gaps = [after["at"] - before["at"] for before, after in zip(own, own[1:]) if after["cloned"]]
    if len(gaps) < 5:
        sys.exit(f"bench: there were only {len(gaps)} exploits")
    return 1000 * float(median(gaps))


def our_stamps(size: int) -> list[dict[str, Any]]:
    config = {
        "trainable": {"command": [str(BUILD / "tests/population_worker")], "name": "stamp"},
        "param_space": {"ballast": size, "step_s": STEP_S},
        "metric": "score",
        "mode": "max",
        "num_samples": 2,
        "stop": {"training_iteration": SECONDS / STEP_S},
        "scheduler": {
            "type": "pbt",
            "perturbation_interval": 2,
            "hyperparam_mutations": {"x": {"uniform": [0, 1]}},
        },
    }
    return [{"trial": row["trial"], **row["metrics"]} for row in results_of(config)]


def run(runs: int) -> None:
    version = peers.install("ray[tune]", "scikit-learn")
    ours: dict[str, list[float]] = defaultdict(list)
    theirs: dict[str, list[float]] = defaultdict(list)
    for number in range(runs):
        print(f"run {number + 1} of {runs}", file=sys.stderr)
        for name, size in [("1 KB", 1000), ("1 MB", 1_000_000)]:
            label = f"ms from exploit to next result, {name}"
            ours[label].append(exploit_ms(our_stamps(size)))
            stamps = peers.under_ray("ray_population.py", "exploit", size, SECONDS, STEP_S)
            theirs[label].append(exploit_ms(stamps))
        label = f"ms for a PB2 proposal at {ROWS} rows"
        seconds = subprocess.check_output([BUILD / "tests/pb2_proposal", str(ROWS)])
        ours[label].append(1000 * float(seconds))
        theirs[label].append(1000 * peers.under_ray("ray_population.py", "proposal", ROWS))

    rows = [["measure", "tune", f"Ray {version}", "faster by"]]
    for label, taken in ours.items():
        lead = median(theirs[label]) / median(taken)
        rows.append([label, spread(taken), spread(theirs[label]), f"{figure(lead)} times"])
    print_table(rows)
