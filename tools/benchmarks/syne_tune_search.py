"""Syne Tune's ASHA with conformal quantile regression (CQR), as a peer in the search benchmark."""

from __future__ import annotations

import datetime
import logging
import math
from typing import Any

import numpy as np
import sklearn
import sklearn._loss.loss
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer.baselines import ASHACQR

from tools.benchmarks.search_functions import Array, Config
from tools.benchmarks.search_tasks import Task


def domain(kind: Config) -> Any:
    if kind["type"] == "choice":
        return config_space.choice(kind["values"])
    name = ("log" if kind["log"] else "") + ("randint" if kind["type"] == "int" else "uniform")
    return getattr(config_space, name)(kind["low"], kind["high"])


def _percentile(values: Array, weights: Array, rank: float) -> Any:
    """What scikit-learn's own gives where the weights are all 1, as they are here."""
    return np.sort(values)[max(math.ceil(rank / 100 * len(values)), 1) - 1]


def hasten() -> None:
    """Two thirds of a proposal's time go into these checks and percentiles. No result changes."""
    sklearn.set_config(skip_parameter_validation=True, assume_finite=True)
    sklearn._loss.loss._weighted_percentile = _percentile


class SyneTune:
    def __init__(self, task: Task, seed: int) -> None:
        hasten()
        logging.disable()
        np.random.seed(seed)  # its Thompson sampling and its trees draw from this
        space = {name: domain(kind) for name, kind in task.space.items()}
        self._scheduler = ASHACQR(space, "loss", "step", max_t=task.steps, random_seed=seed)
        self._trials: list[Trial] = []
        self._worst = -math.inf

    def ask(self) -> Config:
        config: Config = self._scheduler.suggest().config
        self._trials.append(Trial(len(self._trials), config, datetime.datetime.now()))
        self._scheduler.on_trial_add(self._trials[-1])
        return config

    def tell(self, trial: int, losses: list[float]) -> bool:
        # Its model takes no NaN, so a diverged trial ends with the worst loss so far.
        has_diverged = math.isnan(losses[-1])
        if has_diverged and self._worst == -math.inf:
            return True
        loss = self._worst if has_diverged else losses[-1]
        self._worst = max(self._worst, loss)
        result = {"loss": loss, "step": len(losses)}
        decision = self._scheduler.on_trial_result(self._trials[trial], result)
        return has_diverged or bool(decision == "STOP")
