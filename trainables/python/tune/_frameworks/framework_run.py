"""A training loop that belongs to a framework, as a part of a trial."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tune._worker.checkpoint_notes import rank_zero_folder
from tune._worker.errors import Halted
from tune._worker.trial import Trial

_NOTES = ".tune-framework.json"


def check_is_trial(trial: object, function: str) -> None:
    if not isinstance(trial, Trial):
        raise TypeError(f"{function} takes the trial first, not a {type(trial).__name__}.")


def folder_of_trial(trial: Trial, given: object, name: str) -> str:
    """Where the framework is to write, in place of a folder that all trials would share."""
    is_own = given is not None and Path(str(given)).resolve().is_relative_to(trial.dir.resolve())
    if not is_own and given is not None and os.path.isdir(str(given)) and os.listdir(str(given)):
        trial._attempt.warn(
            "moved_folder",
            f'trials write to trial.dir / "{name}", and not to {given}, which they would '
            "share. The files in there are from before. Code that opens them by name gets another "
            "model's score: ask the trainer for its best model.",
        )
    return str(given if is_own else trial.dir / name)


class FrameworkRun:
    """`save(folder)` writes the framework's checkpoint, and returns notes to keep beside it."""

    def __init__(self, trial: Trial, function: str, save: Callable[[Path], dict[str, Any]]) -> None:
        self._attempt, self._function, self._save_state = trial._attempt, function, save
        self._halt: Halted | None = None
        self.is_resumed = self._attempt.start.is_resumed
        self.is_clone = self._attempt.start.is_clone
        #: The checkpoint to start from, and its notes.
        self.checkpoint: Path | None = None
        self.notes: dict[str, Any] = {}
        self._attempt.run_as_framework(function)
        trial.track(self._save, self._load)

    @property
    def is_over(self) -> bool:
        """Whether the training is to stop: the trial is pruned or paused, or at its limit."""
        return self._halt is not None or self._attempt.is_at_limit

    @property
    def is_halted(self) -> bool:
        """Whether the trainable's code after the training is not to run either."""
        return self._halt is not None

    def begin(self) -> None:
        """Restores the random generators, or seeds them anew for a clone."""
        self._attempt.loop.on_first_step()

    def report(self, metrics: Mapping[str, Any], is_last: bool, can_save: bool = True) -> None:
        """Catches Halted for `end` to raise. The framework would tell its loggers of a failure."""
        try:
            self._attempt.report(metrics, is_save_point=can_save, is_last=is_last)
        except Halted as halt:
            self._halt = halt

    def end(self) -> None:
        """Call it once the framework has returned."""
        if self._halt is not None:
            raise self._halt
        if self._attempt.has_reported or self.is_resumed:
            return
        if self.is_clone:
            raise Halted  # its donor had no training left
        if self.checkpoint is not None:
            raise RuntimeError(
                f"{self._function} goes on from the epoch that {self.checkpoint} had reached, and "
                "no training was left. Allow more epochs."
            )

    def _save(self, folder: Path) -> None:
        # The ranks of a group save as one, and each has a folder only for its own notes.
        (folder / _NOTES).write_text(json.dumps(self._save_state(rank_zero_folder(folder))))

    def _load(self, folder: Path) -> None:
        self.checkpoint = rank_zero_folder(folder)
        if (folder / _NOTES).exists():
            self.notes = json.loads((folder / _NOTES).read_bytes())
