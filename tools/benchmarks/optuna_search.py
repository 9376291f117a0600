"""Optuna as a peer in the search benchmark."""

from __future__ import annotations

import math
from typing import Any

import optuna

from tools.benchmarks.search_functions import Config, Space
from tools.benchmarks.search_tasks import Table, Task


def make_sampler(name: str, seed: int, workers: int) -> optuna.samplers.BaseSampler:
    if name == "GP":
        return optuna.samplers.GPSampler(seed=seed)
    if name == "NSGA-II":
        # With its default of 50, a run of 100 trials has only two generations.
        return optuna.samplers.NSGAIISampler(seed=seed, population_size=20)
    jointly = name == "multivariate TPE"
    return optuna.samplers.TPESampler(
        seed=seed, multivariate=jointly, group=jointly, constant_liar=workers > 1
    )


def make_pruner(name: str | None, task: Task) -> optuna.pruners.BasePruner:
    if name is None:
        return optuna.pruners.NopPruner()
    # In RL the first results say little of the last, so it is told to prune later there.
    first_rung = 3 if isinstance(task, Table) and task.is_rl else 1
    ladder = {"min_resource": first_rung, "reduction_factor": 3}
    if name == "Hyperband":
        return optuna.pruners.HyperbandPruner(max_resource=task.steps, **ladder)
    return optuna.pruners.SuccessiveHalvingPruner(**ladder)


def suggest(trial: optuna.Trial, space: Space) -> Config:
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


class Optuna:
    def __init__(self, task: Task, job: dict[str, Any], seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._task, self._prunes = task, job["scheduler"] is not None
        self._trials: list[optuna.Trial] = []
        self._study = optuna.create_study(
            study_name=f"seed {seed}",  # Hyperband draws its brackets from the name
            sampler=make_sampler(job["searcher"], seed, job["workers"]),
            pruner=make_pruner(job["scheduler"], task),
        )

    def ask(self) -> Config:
        self._trials.append(trial := self._study.ask())
        return suggest(trial, self._task.space)

    def tell(self, trial: int, losses: list[float]) -> bool:
        """A trial counts with its best loss, as it does in tune."""
        own = self._trials[trial]
        if len(losses) == self._task.steps:
            best = min((loss for loss in losses if not math.isnan(loss)), default=math.inf)
            self._study.tell(own, best)
            return True
        if not self._prunes:
            return False
        own.report(losses[-1], len(losses))
        if not own.should_prune():
            return False
        self._study.tell(own, state=optuna.trial.TrialState.PRUNED)
        return True
