"""A trainable as a class."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tune._worker.attempt import Attempt
from tune._worker.errors import Halted
from tune._worker.trial import Trial


class Trainable:
    """Only `step` is required. The constructor takes no arguments."""

    __module__ = "tune"  # stored pickles name it so, wherever this file is

    #: The current trial. It is there from `setup` on.
    trial: Trial

    def setup(self, config: dict[str, Any]) -> None:
        """Prepares a trial."""

    def step(self) -> Mapping[str, Any]:
        """One iteration. The metric `"done": True` ends the trial."""
        raise NotImplementedError(f"{type(self).__name__} has no step().")

    def save_checkpoint(self, folder: Path) -> None:
        """Override this and `load_checkpoint`, or neither."""

    def load_checkpoint(self, folder: Path) -> None:
        """Follows `setup` or `reset_config`."""

    def reset_config(self, config: dict[str, Any]) -> bool:
        """Returning True promises that the object now equals a fresh `setup(config)`.

        Otherwise the next trial gets a new object in the same process.
        """
        return False

    def cleanup(self) -> None:
        """Called once, when an object that was set up is given up."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            hint = f" Use self.trial.{name}." if name in ("config", "iteration") else ""
            raise AttributeError(f'{type(self).__name__} has no "{name}".{hint}')


def _save(trainable: Any, folder: Path) -> None:
    if isinstance(trainable.save_checkpoint(folder), Mapping):
        raise TypeError(
            "save_checkpoint returned a dict, which would be lost. Write the state into the folder."
        )


class ClassRunner:
    """Runs a class trainable as a function, and keeps its object between trials."""

    def __init__(self, kind: type) -> None:
        if not issubclass(kind, Trainable):
            kind = type(kind.__name__, (kind, Trainable), {})
        self._kind: type[Trainable] = kind
        self._object: Trainable | None = None
        self._has_kept_object = False
        if not self._overrides("step"):
            raise TypeError(f"the class {kind.__name__} has no step().")
        if self._overrides("save_checkpoint") != self._overrides("load_checkpoint"):
            raise TypeError(
                f"give {kind.__name__} both save_checkpoint and load_checkpoint, or neither."
            )

    def __call__(self, attempt: Attempt) -> None:
        trial = Trial(attempt)
        attempt.run_as_steps()
        try:
            trainable = self._set_up(trial, attempt)
            if self._overrides("save_checkpoint"):
                trial.track(functools.partial(_save, trainable), trainable.load_checkpoint)
            attempt.loop.on_first_step()
            while True:
                trial.report(trainable.step())
        except Halted:
            # An object that can never be reset cleans up now, in its own trial's time and log.
            if not self.can_reset():
                self._clean_up()
            elif not self._has_kept_object:  # one that stays is no leak, though growth is
                self._has_kept_object = True
                attempt.worker.memory.adopt()
            attempt.keeps_object = self.can_reset()
            raise
        except BaseException:
            self.close()
            raise

    def can_reset(self) -> bool:
        return self._overrides("reset_config")

    def close(self) -> None:
        """Gives the object up. Its trial has ended, so its clean-up can fail nothing."""
        try:
            self._clean_up()
        except Exception:
            traceback.print_exc()

    def _overrides(self, method: str) -> bool:
        return getattr(self._kind, method) is not getattr(Trainable, method)

    def _set_up(self, trial: Trial, attempt: Attempt) -> Trainable:
        if self._object is not None:
            previous, self._object.trial = self._object.trial, trial
            if self._object.reset_config(trial.config):
                return self._object
            self._object.trial = previous
            self.close()
            attempt.worker.clean_up_after_object()
            attempt.seed_generators()
        trainable = self._kind()
        trainable.trial = trial
        trainable.setup(trial.config)
        self._object = trainable
        return trainable

    def _clean_up(self) -> None:
        trainable, self._object = self._object, None
        if trainable is not None:
            trainable.cleanup()
