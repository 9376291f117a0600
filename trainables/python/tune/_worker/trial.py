"""A trainable's view of the trial that it runs."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tune._state import optim
from tune._worker.attempt import Attempt
from tune._worker.saver import StateCallback

if TYPE_CHECKING:
    from tune._state.parts import Part

T = TypeVar("T")

_NO_CONFIG = "A trainable gets a trial, not a config: use trial.config."


class Trial:
    """Use it from the thread that it was handed to."""

    __module__ = "tune"  # stored pickles name it so, wherever this file is

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

        start = attempt.start
        self.config: dict[str, Any] = start.config
        self.id: int = start.trial
        #: Below 2**31. The set-up's generators of `random`, NumPy and torch start from it plus the
        #: rank. A clone has its donor's, and so draws the same split of the data.
        self.seed: int = attempt.loop.seed
        #: Which of the trial's workers this is, from 0, and how many it has.
        self.rank: int = start.rank
        self.world_size: int = start.world_size
        #: "cuda:0" or "cpu". Workers of one trial on one machine count up from "cuda:0".
        self.device: str = start.device
        #: "fresh", "resumed", "cloned" or "restored".
        self.start_reason: str = start.reason

    @property
    def iteration(self) -> int:
        """The number of results this trial has reported, restored ones included."""
        return self._attempt.read_iteration(sys._getframe(1))

    @property
    def dir(self) -> Path:
        """The trial's own folder, which this creates."""
        folder = Path(self._attempt.start.dir)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def checkpoint(self) -> Path | None:
        """For a trainable that passes its own checkpoints to `report`: the one to start from.

        It is a file if a file was passed. Read it before the first `report`, and do not change it.
        """
        return self._attempt.read_checkpoint()

    def report(
        self, metrics: Mapping[str, Any], checkpoint: str | os.PathLike[str] | None = None
    ) -> None:
        """Ends an iteration. Checkpoints are saved in here, so call it last in the loop's body.

        `checkpoint` is a folder or file that holds the state at this result. tune copies it if it
        is to be kept, so it is yours to delete or overwrite afterwards.
        When the trial is to stop, it raises something that `except Exception` lets pass.
        """
        self._attempt.report(metrics, checkpoint)

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make()` returns. Trials in one process share it, if they would make the same.

        It is made again for another value of anything that `make` reads of the config or closes
        over, and after a trial has changed its arrays or tensors in place.
        `make` finds the generators seeded by the key alone, and the trial finds them untouched.
        """
        # Only a worker's first trial makes it, and would have less time to train than the others.
        with self._attempt.untimed(), self._attempt.worker.process_group.keeping():
            value: T = self._attempt.worker.cache().get(self, key, make)
        return value

    def track(
        self, save: StateCallback | None = None, load: StateCallback | None = None, **objects: Any
    ) -> None:
        """Loads state now if the trial has a checkpoint, and saves it whenever one is due.

        Each of `objects` has `state_dict` and `load_state_dict`, or is a random generator. For
        anything else, `save(dir)` and `load(dir)` get the checkpoint's folder. Call it before the
        first `report`.
        """
        if save is not None or load is not None or not objects:
            if not (callable(save) and callable(load)) or hasattr(save, "state_dict"):
                raise TypeError(
                    "track() takes objects by name, as in track(model=model, optimizer=adam), or "
                    "both of the callbacks save(dir) and load(dir)."
                )
            if optim.histories:
                from tune._state.optim.hooks import on_callbacks_tracked

                on_callbacks_tracked()
            self._attempt.track("", save, load)
        if objects:
            from tune._state.parts import add_parts

            for part in add_parts(
                objects, self.device, self._attempt.parts, self._attempt.start.is_clone
            ):
                self._track_part(part)
        self._attempt.loop.on_track()

    def _track_part(self, part: Part) -> None:
        loop = self._attempt.loop

        def load_later(folder: Path) -> None:
            loop.restore_later(lambda: part.load(folder))

        self._attempt.track(part.name, part.save, load_later if part.generator else part.load)
        loop.at_start.append(part.on_loop_start)
        if part.generator:
            loop.add_generator(part.generator)

    if not TYPE_CHECKING:

        def __getitem__(self, key):
            raise TypeError(_NO_CONFIG)

        def __getattr__(self, name):
            hint = f" {_NO_CONFIG}" if hasattr(dict, name) else ""
            raise AttributeError(f'a Trial has no "{name}".{hint}')
