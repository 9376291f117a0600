"""XGBoost: `callbacks=[tune.xgboost.callback(trial)]`."""

from __future__ import annotations

from typing import Any

import xgboost

from tune._frameworks.boosting import RoundReporter
from tune._worker.trial import Trial

__all__ = ["callback"]


class _Callback(xgboost.callback.TrainingCallback):  # type: ignore[misc]
    def __init__(self, trial: Trial) -> None:
        super().__init__()
        self._reporter = RoundReporter(trial, "xgboost")
        self._is_done = False

    def before_training(self, model: Any) -> Any:
        self._is_done = False
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        """Stopping here lets XGBoost's own early stopping see the last round."""
        return self._is_done

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        metrics = {}
        for data, curves in evals_log.items():
            for name, curve in curves.items():
                if isinstance(curve[-1], tuple):  # from xgboost.cv
                    metrics[f"{data}/{name}"], metrics[f"{data}/{name}-std"] = curve[-1]
                else:
                    metrics[f"{data}/{name}"] = curve[-1]
        self._is_done = self._reporter.report(epoch, metrics) and self._reporter.is_at_limit
        return False


def callback(trial: Trial) -> Any:
    """Reports each boosting round, with metrics such as "valid/logloss", and stops the training.

    It is for `xgboost.train`, `xgboost.cv` and the scikit-learn classes.
    """
    return _Callback(trial)
