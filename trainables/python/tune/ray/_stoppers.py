"""Ray's stoppers."""

from __future__ import annotations

import datetime
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import Any

from tune._driver.callbacks import Stopper
from tune.ray._trial import Naming, flattened, with_automatic_fields

__all__ = ["Stopper"]

_Result = dict[str, Any]


class FunctionStopper(Stopper):
    def __init__(self, function: Callable[[str, _Result], bool]) -> None:
        self._function = function

    def __call__(self, trial_id: str, result: _Result) -> bool:
        return self._function(trial_id, result)


class CombinedStopper(Stopper):
    def __init__(self, *stoppers: Stopper) -> None:
        self._stoppers = stoppers

    def __call__(self, trial_id: str, result: _Result) -> bool:
        return any(each(trial_id, result) for each in self._stoppers)

    def stop_all(self) -> bool:
        return any(each.stop_all() for each in self._stoppers)


class MaximumIterationStopper(Stopper):
    """It goes by the trial's own count, so that a restored run does not begin counting anew."""

    def __init__(self, max_iter: int) -> None:
        self._max_iter = max_iter

    def __call__(self, trial_id: str, result: _Result) -> bool:
        return bool(result["training_iteration"] >= self._max_iter)


class TimeoutStopper(Stopper):
    def __init__(self, timeout: float | datetime.timedelta) -> None:
        self._seconds = seconds_in(timeout)
        self._began: float | None = None

    def stop_all(self) -> bool:
        self._began = self._began or time.monotonic()
        return time.monotonic() - self._began >= self._seconds


class TrialPlateauStopper(Stopper):
    """Ends a trial whose last `num_results` values have a deviation below `std`."""

    def __init__(
        self,
        metric: str,
        std: float = 0.01,
        num_results: int = 4,
        grace_period: int = 4,
        metric_threshold: float | None = None,
        mode: str | None = None,
    ) -> None:
        if metric_threshold is not None and mode not in ("min", "max"):
            raise ValueError('with a metric_threshold, mode must be "min" or "max".')
        self._metric, self._std, self._threshold, self._mode = metric, std, metric_threshold, mode
        self._needed = max(num_results, grace_period)
        self._latest: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=num_results)
        )
        self._counts: Counter[str] = Counter()

    def __call__(self, trial_id: str, result: _Result) -> bool:
        if (value := result.get(self._metric)) is None:
            return False
        self._latest[trial_id].append(value)
        self._counts[trial_id] += 1
        falls_short = self._threshold is not None and (
            value > self._threshold if self._mode == "min" else value < self._threshold
        )
        return (
            self._counts[trial_id] >= self._needed
            and not falls_short
            and _deviation(self._latest[trial_id]) < self._std
        )


class ExperimentPlateauStopper(Stopper):
    """Ends the run once its `top` values have a deviation of at most `std`, `patience` times."""

    def __init__(
        self, metric: str, std: float = 0.001, top: int = 10, mode: str = "min", patience: int = 0
    ) -> None:
        if mode not in ("min", "max"):
            raise ValueError('mode must be "min" or "max".')
        self._metric, self._std, self._top, self._mode, self._patience = (
            metric,
            std,
            top,
            mode,
            patience,
        )
        self._best: list[float] = []
        self._flat_for = 0

    def __call__(self, trial_id: str, result: _Result) -> bool:
        self._best = sorted([*self._best, result[self._metric]], reverse=self._mode == "max")[
            : self._top
        ]
        self._flat_for = self._flat_for + 1 if self.has_plateaued() else 0
        return self.stop_all()

    def has_plateaued(self) -> bool:
        return len(self._best) == self._top and _deviation(self._best) <= self._std

    def stop_all(self) -> bool:
        return self.has_plateaued() and self._flat_for >= self._patience


class Translated(Stopper):
    """Gives one of Ray's stoppers its ids and its flat results."""

    def __init__(self, stopper: Callable[[str, _Result], bool], naming: Naming) -> None:
        self._stopper, self._naming = stopper, naming

    def __call__(self, trial_id: int, result: _Result) -> bool:
        name = self._naming.trial_id(trial_id)
        return self._stopper(name, {**result, **flattened(with_automatic_fields(result, name))})

    def stop_all(self) -> bool:
        return isinstance(self._stopper, Stopper) and self._stopper.stop_all()


def seconds_in(duration: float | datetime.timedelta) -> float:
    return duration.total_seconds() if isinstance(duration, datetime.timedelta) else duration


def _deviation(values: Any) -> float:
    """It is NaN if one of them is, where statistics.pstdev would raise."""
    mean = sum(values) / len(values)
    return float((sum((each - mean) * (each - mean) for each in values) / len(values)) ** 0.5)
