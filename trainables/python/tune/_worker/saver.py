"""The state that a trial tracks or saves itself, on its way into and out of checkpoints."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tune._worker.checkpoint_notes import NOTES_FILE, Notes, rank_zero_folder, read_notes
from tune._worker.generators import Generators
from tune._worker.loop_start import LoopStart
from tune._worker.reuse.of_torch import has_persistent_loader
from tune._worker.start import Start

if TYPE_CHECKING:
    from tune._worker.own_checkpoint import PathLocks

StateCallback = Callable[[Path], object]


def folder_for(checkpoint: Path, name: str) -> Path:
    """Any name becomes one plain folder name, as on the C++ side."""
    return (
        checkpoint / re.sub(rb"[^\w-]", lambda odd: b"%%%02X" % odd[0][0], name.encode()).decode()
    )


class Saver:
    def __init__(self, start: Start, notes: Notes, generators: Generators, loop: LoopStart) -> None:
        self._start, self._loaded_notes = start, notes
        self._generators, self._loop = generators, loop
        self.callbacks: dict[str, StateCallback] = {}
        #: Reads of the iteration from a callback say nothing about the loop.
        self.is_in_callback = False
        #: The checkpoint that has come with the result in hand.
        self.own_checkpoint: Path | None = None
        #: Whether this attempt, or the one that saved its checkpoint, has passed any to `report`.
        self.has_own_checkpoints = notes.own_checkpoint is not None and start.reason != "restored"
        self.has_read_checkpoint = False
        self._locks: PathLocks | None = None
        self._notes: dict[str, Any] = {}

    @property
    def saves_only_own_checkpoints(self) -> bool:
        """Whether only the results that come with a checkpoint can be saved."""
        return self.has_own_checkpoints or (self.has_read_checkpoint and not self.callbacks)

    @property
    def has_ignored_checkpoint(self) -> bool:
        """Rank 0 may load for all, and pass the state on."""
        has_own_state = not self._start.rank or self.has_own_checkpoints
        return has_own_state and not (self.callbacks or self.has_read_checkpoint)

    def accept_own_checkpoint(
        self, checkpoint: str | os.PathLike[str], is_first_result: bool
    ) -> None:
        if not isinstance(checkpoint, (str, os.PathLike)) or not os.fspath(checkpoint):
            raise TypeError(
                "checkpoint is the path of a folder or file that you have saved, not "
                f"{'an empty one' if checkpoint == '' else 'a ' + type(checkpoint).__name__}."
            )
        from tune._worker import own_checkpoint

        path = Path(checkpoint).absolute()
        own_checkpoint.check(path, Path(self._start.dir))
        if self.has_read_checkpoint and not self.saves_only_own_checkpoints and not is_first_result:
            raise RuntimeError(
                "this trial tracks state, so its earlier results may have been saved without a "
                "checkpoint of its own. Pass one to the first report() too, or save those files "
                "in a track() callback."
            )
        if not self._start.rank:  # a group's ranks may share a folder
            self._locks = self._locks or own_checkpoint.PathLocks(Path(self._start.dir))
            self._locks.add(path)
        self.own_checkpoint, self.has_own_checkpoints = path, True

    def close(self) -> None:
        self.callbacks.clear()
        if self._locks is not None:
            self._locks.release()

    def starting_checkpoint(self) -> Path | None:
        if not self._start.checkpoint:
            return None
        folder, note = Path(self._start.checkpoint), self._loaded_notes.own_checkpoint
        # A rank that passed no checkpoint, as under `if rank == 0:`, gets rank 0's.
        if note is None and folder != rank_zero_folder(folder):
            folder = rank_zero_folder(folder)
            note = read_notes(folder).own_checkpoint
        return folder / str((note or {}).get("file", ""))

    def track(self, name: str, save: StateCallback, load: StateCallback) -> None:
        if name in self.callbacks:
            raise ValueError(
                f'"{name}" is tracked twice.'
                if name
                else "track() takes only one pair of callbacks."
            )
        if self._start.checkpoint:
            checkpoint = Path(self._start.checkpoint)
            # A rank that saved nothing, as under `if rank == 0:`, loads rank 0's.
            if name in self._loaded_notes.unsaved and self._start.rank > 0:
                checkpoint = checkpoint.parent
            if not folder_for(checkpoint, name).is_dir():
                raise FileNotFoundError(f'{checkpoint} holds no state named "{name}".')
            with self._calling_back():
                load(folder_for(checkpoint, name))
        self.callbacks[name] = save

    def save(self, checkpoint: Path) -> None:
        checkpoint.mkdir(parents=True, exist_ok=True)
        self._notes = self.save_state(checkpoint)
        if self.own_checkpoint is not None:
            from tune._worker.own_checkpoint import copy_into

            copy_into(self.own_checkpoint, checkpoint)
            note = {} if self.own_checkpoint.is_dir() else {"file": self.own_checkpoint.name}
            self._notes = {**self._notes, "brought": note}
        self.save_notes(checkpoint)

    def save_state(self, checkpoint: Path) -> dict[str, Any]:
        """Calls the callbacks, and returns what a checkpoint notes besides."""
        # Whether a save happens can depend on timing, so it must leave the generators as they were.
        with self._generators.untouched() as generators, self._calling_back():
            unsaved = []
            for name, save in self.callbacks.items():
                folder = folder_for(checkpoint, name)
                folder.mkdir(parents=True, exist_ok=True)
                entries = len(os.listdir(folder))
                save(folder)
                if len(os.listdir(folder)) == entries:
                    unsaved.append(name)
        return {**generators, "unsaved": unsaved} if self._start.rank else generators

    def save_notes(self, checkpoint: Path) -> None:
        """The generators as they were at the last `save`, and what is known of the loop now."""
        notes = {**self._notes, "loop": self._loop.record()}
        if self._has_persistent_loader:  # for `tune verify`
            notes["persistent_workers"] = True
        (checkpoint / NOTES_FILE).write_text(json.dumps(notes))

    @functools.cached_property
    def _has_persistent_loader(self) -> bool:
        return has_persistent_loader()

    @contextlib.contextmanager
    def _calling_back(self) -> Iterator[None]:
        self.is_in_callback = True
        try:
            yield
        finally:
            self.is_in_callback = False
