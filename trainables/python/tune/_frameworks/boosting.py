"""What the callbacks for XGBoost and LightGBM share."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any

from tune._frameworks.framework_run import check_is_trial
from tune._worker.trial import Trial

# The round that each trial has reported last.
_rounds: weakref.WeakKeyDictionary[Trial, int] = weakref.WeakKeyDictionary()
# The trials that are retrained with no validation set. Their rounds count all the same.
_unscored: weakref.WeakSet[Trial] = weakref.WeakSet()


class RoundReporter:
    """A scikit-learn estimator keeps its callbacks, and is cloned and pickled with them. A clone's
    still report, and a pickled one's do nothing."""

    def __init__(self, trial: Trial | None, library: str) -> None:
        if trial is not None:
            check_is_trial(trial, f"tune.{library}.callback")
        self._trial, self._library = trial, library

    def __deepcopy__(self, _memo: Any) -> RoundReporter:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, self._library)

    @property
    def is_at_limit(self) -> bool:
        return self._trial is not None and self._trial._attempt.is_at_limit

    def report(self, number: int, metrics: Mapping[str, float]) -> bool:
        """Returns whether it did. A later fit on all the data has nothing to report."""
        if self._trial is None:
            return False
        if not metrics and self._trial in _rounds:
            if self._trial not in _unscored or number <= _rounds[self._trial]:
                _unscored.discard(self._trial)
                return False
        elif not metrics and self._trial._attempt.start.metric_optional:
            _unscored.add(self._trial)
        elif not metrics:
            raise ValueError(
                f"tune.{self._library}.callback has nothing to report. Give the training a "
                "validation set."
            )
        if number <= _rounds.get(self._trial, -1):
            raise RuntimeError(
                f"tune.{self._library}.callback is used for a second training in this trial, whose "
                "rounds would be ranked with the first one's. For cross-validation, give it to "
                f"{self._library}.cv, or report the mean over the folds yourself."
            )
        _rounds[self._trial] = number
        self._trial.report(metrics)
        return True
