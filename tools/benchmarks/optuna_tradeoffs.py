"""Optuna on a problem with several objectives. Usage: optuna_tradeoffs.py JOB SEED...

JOB is a `Job` in JSON. For each seed, it prints the gaps halfway and at the end.
"""

from __future__ import annotations

import json
import sys
import warnings
from typing import Any

import numpy as np
import optuna

from tools.benchmarks.optuna_search import make_sampler, suggest
from tools.benchmarks.tradeoff_tasks import load_tradeoff


def search(job: dict[str, Any], seed: int) -> list[float]:
    """It cannot prune with several objectives, so each trial counts with its best step."""
    task = load_tradeoff(job["task"])
    objectives = len(task.reference)
    study = optuna.create_study(
        directions=["minimize"] * objectives, sampler=make_sampler(job["searcher"], seed, 1)
    )
    rows = []
    for _ in range(job["trainings"]):
        trial = study.ask()
        rows.append(row := task.train(suggest(trial, task.space)).min(axis=0))
        for index, value in enumerate(row[objectives:]):
            trial.set_constraint(str(index), value)
        study.tell(trial, list(row[:objectives]))
    return [task.gap(np.array(some)) for some in (rows[: len(rows) // 2], rows)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for each in sys.argv[2:]:
        print(search(json.loads(sys.argv[1]), int(each)), flush=True)
