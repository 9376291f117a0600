"""Another tuner on one problem of the search benchmark. Usage: peer_search.py JOB SEED...

JOB is a `Job` in JSON. For each seed, it prints the regrets halfway and at the end.
"""

from __future__ import annotations

import json
import sys
import warnings
from dataclasses import dataclass
from typing import Any, Protocol

from tools.benchmarks.search_functions import Config
from tools.benchmarks.search_tasks import Scorecard, load_task


class Tuner(Protocol):
    def ask(self) -> Config:
        """The config of the next trial. Trials count from 0."""

    def tell(self, trial: int, losses: list[float]) -> bool:
        """Gives a trial's losses after one more step, and returns whether it has ended."""


@dataclass
class Running:
    trial: int
    losses: list[float]
    step: int = 0


def make_tuner(job: dict[str, Any], seed: int) -> Tuner:
    if job["searcher"] == "CQR":
        from tools.benchmarks.syne_tune_search import SyneTune

        return SyneTune(load_task(job["task"]), seed)
    from tools.benchmarks.optuna_search import Optuna

    return Optuna(load_task(job["task"]), job, seed)


def search(job: dict[str, Any], seed: int) -> Scorecard:
    task, tuner = load_task(job["task"]), make_tuner(job, seed)
    card = Scorecard(task, seed)
    workers: list[Running | None] = [None] * job["workers"]
    trials = 0
    # Steps take equal times, so the workers report in turn. The first round only starts them.
    for turn in range(len(workers) + job["trainings"] * task.steps):
        if running := workers[turn % len(workers)]:
            card.count(running.trial, running.step)
            running.step += 1
            if not tuner.tell(running.trial, running.losses[: running.step]):
                continue
        workers[turn % len(workers)] = Running(trials, card.begin(tuner.ask()))
        trials += 1
    return card


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for each in sys.argv[2:]:
        print(search(json.loads(sys.argv[1]), int(each)).halfway_and_end(), flush=True)
