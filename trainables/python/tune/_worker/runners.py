"""Runs each kind of trainable as one function of an attempt."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from tune._shared.objects import Objects
from tune._worker.attempt import Attempt
from tune._worker.pickled import PickledTrainable
from tune._worker.stacked.runner import StackedRunner
from tune._worker.stacked.stacked import Stacked
from tune._worker.trainable import ClassRunner
from tune._worker.trial import Trial


class Runner(Protocol):
    def __call__(self, attempt: Attempt) -> None: ...

    def close(self) -> None:
        """Called when the worker gets no more trials."""


def runner_for(trainable: Any) -> Runner:
    if not isinstance(trainable, type):
        return _FunctionRunner(trainable)
    return StackedRunner(trainable) if issubclass(trainable, Stacked) else ClassRunner(trainable)


class _FunctionRunner:
    def __init__(self, function: Callable[[Trial], object]) -> None:
        self._function = function

    def __call__(self, attempt: Attempt) -> None:
        returned = self._function(Trial(attempt))
        if isinstance(returned, Mapping):
            attempt.take_returned(returned)
        elif hasattr(returned, "send") and hasattr(returned, "throw"):
            raise TypeError(
                "the trainable is a generator or a coroutine. Make it a plain function that calls "
                "trial.report()."
            )
        elif attempt.iteration == 0 and (isinstance(returned, float) or hasattr(returned, "item")):
            raise TypeError(
                "the trainable reported nothing, and returned a bare number. Return a dict that "
                'names the metric, such as {"loss": 0.1}.'
            )

    def close(self) -> None:
        pass


class PickledRunner:
    """Unpickles the trainable for each attempt, so that none finds what an earlier one has changed.

    Only a class whose `reset_config` promises as much is kept, and a `Stacked`.
    """

    def __init__(self, folder: Path) -> None:
        self._stored = PickledTrainable(folder)
        self._kept: tuple[Runner, Objects] | None = None
        runner = runner_for(self._stored.load("cpu")[0])  # so a fault is one error, at the start
        #: As in StackedRunner, if it is one.
        self.shared = runner.shared if isinstance(runner, StackedRunner) else None

    def __call__(self, attempt: Attempt) -> None:
        self._runner_for(attempt)(attempt)

    def stacking(self, attempt: Attempt) -> StackedRunner:
        runner = self._runner_for(attempt)
        assert isinstance(runner, StackedRunner)
        return runner

    def _runner_for(self, attempt: Attempt) -> Runner:
        with attempt.untimed():
            runner, objects = self._kept or self._load(attempt.start.device)
        attempt.start = attempt.start._replace(config=objects.restore(attempt.start.config))
        if self._kept is None:
            attempt.after_last_save = self._stored.unload
        return runner

    def _load(self, device: str) -> tuple[Runner, Objects]:
        trainable, objects = self._stored.load(device)
        runner = runner_for(trainable)
        if self.shared is not None or (isinstance(runner, ClassRunner) and runner.can_reset()):
            self._kept = runner, objects
        return runner, objects

    def close(self) -> None:
        if self._kept is not None:
            self._kept[0].close()
