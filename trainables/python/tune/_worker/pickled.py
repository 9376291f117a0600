"""Loads the trainable that `tune.run` has stored."""

from __future__ import annotations

import gc
import json
import linecache
import mmap
import os
import sys
import weakref
from pathlib import Path
from typing import Any

from tune._shared.objects import Objects
from tune._shared.stored import ARRAYS, MANIFEST, PICKLE, PYTHON
from tune._worker.unpickler import ACTIONS, Kept, Region, Unpickler

_FOLDER_VARIABLE = "TUNE_PICKLED"
# Each holds a descriptor.
_MOST_MAPPINGS = 8


class NotLoadableError(Exception):
    """Needs no traceback."""


class PickledTrainable:
    """Making one gives this process the driver's `sys.path`, `sys.argv` and source lines."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._pickle = folder, os.fspath(folder / PICKLE)
        if not (folder / MANIFEST).is_file():
            raise NotLoadableError(
                f"{folder / MANIFEST} is missing. To store the trainable again, call tune.run with "
                "this directory."
            )
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["python"] != PYTHON:
            raise NotLoadableError(
                f"the trainable was pickled by {manifest['python']}, and {sys.executable} is "
                f"{PYTHON}. Call tune.run with this directory, or set trainable.interpreter."
            )
        self._regions: list[tuple[int, int, int]] = manifest["regions"]
        self._buffers: list[int] = manifest["buffers"]
        self._kept = Kept()
        self._has_loaded = False
        self._attributes: dict[type, set[str]] = {}
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        sys.path[:0] = map(os.path.abspath, manifest["path_before"])
        sys.path += map(os.path.abspath, manifest["path_after"])
        sys.argv[:] = manifest["argv"]
        for file, lines in manifest["sources"].items():
            linecache.cache[file] = (0, None, lines, file)  # with no time, it is never reread
        os.environ[_FOLDER_VARIABLE] = str(folder)

    def load(self, device: str) -> tuple[Any, Objects]:
        """A new copy of everything. Arrays share their memory until they are written to."""
        self.unload()
        with open(self._pickle, "rb") as file:
            unpickler = Unpickler(file, self._map(), self._buffers, device, self._kept)
            trainable, objects = unpickler.load()
            for action, target, arguments, is_once in iter(unpickler.load, None):
                if not (is_once and self._has_loaded):
                    ACTIONS[action](target, *arguments)
                if action == "refill":
                    self._kept.blank.pop(id(target), None)
                elif (
                    action == "assign"
                    and isinstance(kind := arguments[1], type)
                    and kind.__module__ == target.__name__
                ):
                    self._attributes.setdefault(kind, set(vars(kind)))
        self._has_loaded = True
        for name in self._kept.blank.values():
            raise NotLoadableError(
                f"{name} cannot be pickled, and importing its module does not make it. Create it "
                "inside the trainable."
            )
        return trainable, Objects(*objects)

    def unload(self) -> None:
        """Frees the script's variables. Classes stay, but lose what a trial has added."""
        self._kept.script_globals.clear()
        while self._attributes:
            kind, names = self._attributes.popitem()
            for name in vars(kind).keys() - names:
                delattr(kind, name)

    def _map(self) -> list[Region]:
        if not self._regions:
            return []
        if len(self._mappings) >= _MOST_MAPPINGS:
            gc.collect()  # functions and their globals form cycles
        with (self._folder / ARRAYS).open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if len(mapping) != self._regions[-1][1]:
            raise NotLoadableError(
                f"{self._folder / ARRAYS} is damaged. To store it again, call tune.run with this "
                "directory."
            )
        self._mappings.add(mapping)
        whole = memoryview(mapping)
        return [Region(whole[start:end], skipped) for start, end, skipped in self._regions]


def find_in_main(name: str) -> object:
    """The `__getattr__` of `__main__` in a child that a worker has spawned."""
    main = vars(sys.modules["__main__"])
    if not name.startswith("__") and _FOLDER_VARIABLE in os.environ:
        del main["__getattr__"]
        PickledTrainable(Path(os.environ[_FOLDER_VARIABLE])).load("cpu")
    if name not in main:
        raise AttributeError(name)
    return main[name]
