"""Optuna on one problem of the search benchmark. Usage: optuna_search.py JOB

JOB is JSON. It prints, for each seed, the regret after each step of training.
"""

from __future__ import annotations

import json
import math
import sys
import warnings
from dataclasses import dataclass
from typing import Any

import optuna

from tools.benchmarks.search_tasks import Scorecard, Space, Task, load_task


@dataclass
class Running:
    trial: optuna.Trial
    losses: list[float]
    step: int = 0


def make_sampler(name: str, seed: int, workers: int) -> optuna.samplers.BaseSampler:
    if name == "GP":
        return optuna.samplers.GPSampler(seed=seed)
    jointly = name == "multivariate TPE"
    return optuna.samplers.TPESampler(
        seed=seed, multivariate=jointly, group=jointly, constant_liar=workers > 1
    )


def make_pruner(job: dict[str, Any], steps: int) -> optuna.pruners.BasePruner:
    if job["pruner"] is None:
        return optuna.pruners.NopPruner()
    ladder = {"min_resource": job["grace_period"], "reduction_factor": job["reduction_factor"]}
    if job["pruner"] == "Hyperband":
        return optuna.pruners.HyperbandPruner(max_resource=steps, **ladder)
    return optuna.pruners.SuccessiveHalvingPruner(**ladder)


def suggest(trial: optuna.Trial, space: Space) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for name, kind in space.items():
        if any(config[parent] != value for parent, value in kind.get("when", {}).items()):
            continue
        if kind["type"] == "choice":
            config[name] = trial.suggest_categorical(name, kind["values"])
        else:
            draw = trial.suggest_int if kind["type"] == "int" else trial.suggest_float
            config[name] = draw(name, kind["low"], kind["high"], log=kind["log"])
    return config


def has_ended(study: optuna.Study, running: Running, job: dict[str, Any]) -> bool:
    """Tells the study of one more step. A trial counts with its best loss, as it does in tune."""
    running.step += 1
    losses = running.losses[: running.step]
    if running.step == len(running.losses):
        best = min((loss for loss in losses if not math.isnan(loss)), default=math.inf)
        study.tell(running.trial, best)
        return True
    if job["pruner"] is None:
        return False
    running.trial.report(losses[-1], running.step)
    if not running.trial.should_prune():
        return False
    study.tell(running.trial, state=optuna.trial.TrialState.PRUNED)
    return True


def search(task: Task, job: dict[str, Any], seed: int) -> list[float]:
    study = optuna.create_study(
        study_name=f"seed {seed}",  # Hyperband draws its brackets from the name
        sampler=make_sampler(job["sampler"], seed, job["workers"]),
        pruner=make_pruner(job, task.steps),
    )
    card = Scorecard(task, seed)

    def start() -> Running:
        trial = study.ask()
        return Running(trial, card.begin(suggest(trial, task.space)))

    # Steps take equal times, so the workers report in turn.
    workers = [start() for _ in range(job["workers"])]
    for turn in range(job["trainings"] * task.steps):
        running = workers[turn % len(workers)]
        card.count(running.trial.number, running.step)
        if has_ended(study, running, job):
            workers[turn % len(workers)] = start()
    return card.regrets


def main(job: dict[str, Any]) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    task = load_task(job["task"])
    print(json.dumps([search(task, job, seed) for seed in range(job["seeds"])]))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
