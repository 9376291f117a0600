"""The state that a trial tracks, on its way into and out of checkpoints."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tune._generators import Generators
from tune._loop_start import GENERATORS_FILE, LoopStart
from tune._reuse.of_torch import has_persistent_loader

StateCallback = Callable[[Path], object]


def folder_for(checkpoint: Path, name: str) -> Path:
    """Any name becomes one plain folder name, as on the C++ side."""
    return (
        checkpoint / re.sub(rb"[^\w-]", lambda odd: b"%%%02X" % odd[0][0], name.encode()).decode()
    )


class Saver:
    def __init__(self, start: Mapping[str, Any], generators: Generators, loop: LoopStart) -> None:
        self._start, self._generators, self._loop = start, generators, loop
        self.callbacks: dict[str, StateCallback] = {}
        #: Reads of the iteration from a callback say nothing about the loop.
        self.is_in_callback = False
        self._notes: dict[str, Any] = {}

    def track(self, name: str, save: StateCallback, load: StateCallback) -> None:
        if name in self.callbacks:
            raise ValueError(
                f'"{name}" is tracked twice.'
                if name
                else "track() takes only one pair of callbacks."
            )
        if self._start.get("checkpoint"):
            checkpoint = Path(self._start["checkpoint"])
            # A rank that saved nothing, as under `if rank == 0:`, loads rank 0's.
            if name in self._loop.unsaved and self._start.get("rank", 0) > 0:
                checkpoint = checkpoint.parent
            if not folder_for(checkpoint, name).is_dir():
                raise FileNotFoundError(f'{checkpoint} holds no state named "{name}".')
            with self._calling_back():
                load(folder_for(checkpoint, name))
        self.callbacks[name] = save

    def save(self, checkpoint: Path) -> None:
        self._notes = self.save_state(checkpoint)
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
        return {**generators, "unsaved": unsaved} if self._start.get("rank") else generators

    def save_notes(self, checkpoint: Path) -> None:
        """The generators as they were at the last `save`, and what is known of the loop now."""
        notes = {**self._notes, "loop": self._loop.record()}
        if self._has_persistent_loader:  # for `tune verify`
            notes["persistent_workers"] = True
        (checkpoint / GENERATORS_FILE).write_text(json.dumps(notes))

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
