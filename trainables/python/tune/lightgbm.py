"""LightGBM: `callbacks=[tune.lightgbm.callback(trial)]`."""

from __future__ import annotations

from typing import Any

import lightgbm

from tune._frameworks.boosting import RoundReporter
from tune._worker.trial import Trial

__all__ = ["callback"]


class _Callback:
    # Before LightGBM's own early stopping, at 30, which raises an exception in the last round.
    order = 25

    def __init__(self, trial: Trial) -> None:
        self._reporter = RoundReporter(trial, "lightgbm")
        # Set in the round that reaches the trial's limit.
        self._stop: Exception | None = None

    def __call__(self, env: Any) -> None:
        stop, self._stop = self._stop, None
        if stop is not None and env.iteration > env.begin_iteration:
            raise stop
        metrics = {}
        for data, name, value, _, *spread in env.evaluation_result_list or ():
            metrics[f"{data}/{name}"] = value
            if spread and spread[0] is not None:  # from lightgbm.cv
                metrics[f"{data}/{name}-std"] = spread[0]
        if not (self._reporter.report(env.iteration, metrics) and self._reporter.is_at_limit):
            return
        stop = lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)
        # DART has no early stopping, and a further round would change its earlier trees.
        if "dart" in map(env.params.get, ("boosting", "boosting_type", "boost")):
            raise stop
        # LightGBM's own early stopping may be due in this very round, with a better model. So we
        # stop in the next, whose tree LightGBM then drops.
        if env.iteration + 1 < env.end_iteration:
            self._stop = stop


def callback(trial: Trial) -> Any:
    """Reports each boosting round, with metrics such as "valid/l2", and stops the training.

    It is for `lightgbm.train`, `lightgbm.cv` and the scikit-learn classes.
    """
    return _Callback(trial)
