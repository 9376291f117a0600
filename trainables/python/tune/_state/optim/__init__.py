"""A checkpoint does not overrule the config: PyTorch's optimizers and LR schedulers.

Their `state_dict` carries a note of how they were declared, and of each scheduler's steps. Under
another config, `load_state_dict` keeps the new options and replays those steps on the new schedule,
whoever calls it: `track`, the user's callback, or a framework.
"""

from __future__ import annotations

import weakref
from typing import Any

#: The OptimizerHistory of each optimizer. hooks.py fills it.
histories: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class AttemptContext:
    """What the optimizers need to know of the attempt that they are in."""

    def __init__(self, config: dict[str, Any] | None = None, is_clone: bool = False) -> None:
        #: None outside a trial.
        self.config = config
        self.is_clone = is_clone
        self.is_in_loop = self.has_reported = False
        #: The DataLoaders that have run, by their lengths: rows, batch size and `drop_last`.
        self.loaders: dict[int, tuple[int, int, bool]] = {}
        self.histories: set[Any] = set()
        #: A clone's optimizer steps so far over its donor's, where a framework has settled that.
        self.step_ratio: float | None = None

    def on_loop_start(self) -> None:
        self.is_in_loop = True

    def on_report(self) -> None:
        self.has_reported = True
        for history in self.histories:
            history.schedule.on_report()

    def forget_optimizers(self) -> None:
        """A history keeps its optimizer alive if it holds the inner schedulers of a chain."""
        while self.histories:
            if (optimizer := self.histories.pop().optimizer) is not None:
                histories.pop(optimizer, None)


current = AttemptContext()
