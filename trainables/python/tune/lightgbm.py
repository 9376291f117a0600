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

    def __call__(self, env: Any) -> None:
        metrics = {}
        for data, name, value, _, *spread in env.evaluation_result_list or ():
            metrics[f"{data}/{name}"] = value
            if spread and spread[0] is not None:  # from lightgbm.cv
                metrics[f"{data}/{name}-std"] = spread[0]
        if self._reporter.report(env.iteration, metrics) and self._reporter.is_at_limit:
            raise lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)


def callback(trial: Trial) -> Any:
    """Reports each boosting round, with metrics such as "valid/l2", and stops the training.

    It is for `lightgbm.train`, `lightgbm.cv` and the scikit-learn classes.
    """
    return _Callback(trial)
