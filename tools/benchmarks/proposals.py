"""The time that a searcher takes to propose a config, beside Optuna's."""

from __future__ import annotations

import os
import subprocess
from statistics import median

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, figure, print_table, spread


def times(runs: int, *command: object) -> list[float]:
    alone = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    return [float(subprocess.check_output(list(map(str, command)), env=alone)) for _ in range(runs)]


def run(runs: int) -> None:
    version = peers.install("optuna", "greenlet")
    ours = BUILD / "tests/proposal_time"
    theirs = (peers.PYTHON, "-m", "tools.benchmarks.optuna_proposal")
    rows = [["ms a proposal", "tune", f"Optuna {version}", "faster by", "tune at 10,000"]]
    for label, searcher, scheduler, trials, samplers in [
        ("`tpe` at 1,000 trials", "tpe", "fifo", 1000, ["TPE", "multivariate TPE"]),
        ("`gp` at 100", "gp", "fifo", 100, ["GP"]),
        ("`gp` at 1,000", "gp", "fifo", 1000, []),
        ("`auto` at 1,000, most of them pruned", "auto", "auto", 1000, []),
    ]:
        own = times(runs, ours, searcher, scheduler, trials)
        rival = min(
            (times(runs, *theirs, each, trials) for each in samplers), key=median, default=[]
        )
        lead = (
            [spread(rival), f"{figure(median(rival) / median(own))} times"] if rival else ["", ""]
        )
        rows.append(
            [label, spread(own), *lead, spread(times(runs, ours, searcher, scheduler, 10_000))]
        )
    print_table(rows)
