"""Loads the trainable that `tune.run` has stored. docs/resuming.md describes the folder's files."""

from __future__ import annotations

import functools
import gc
import importlib
import json
import linecache
import marshal
import mmap
import os
import pickle
import sys
import weakref
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tune._objects import Objects

MANIFEST, PICKLE, ARRAYS = "manifest.json", "objects.pickle", "arrays.bin"
#: A smaller array is part of the pickle.
SMALLEST_MAPPED = 1 << 16
PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"

_FOLDER_VARIABLE = "TUNE_PICKLED"
# Each holds a descriptor.
_MOST_MAPPINGS = 8


class NotLoadableError(Exception):
    """Needs no traceback."""


class Loaded(NamedTuple):
    trainable: Any
    objects: Objects
    #: The functions and classes of the driver's `__main__`, where pickle looks for them by name.
    main: dict[str, object]


class _Unpickler(pickle.Unpickler):
    """Reads the persistent ids of _driver/pickler.py. They are stored, so their meaning stays."""

    def __init__(self, file: BinaryIO, buffers: list[memoryview], device: str) -> None:
        super().__init__(file, buffers=buffers)
        self._device = device
        self._loaded: dict[int, object] = {}

    def persistent_load(self, pid: Any) -> object:
        number, *description = pid
        if description:
            kind, *arguments = description
            self._loaded[number] = getattr(self, f"_load_{kind}")(*arguments)
        return self._loaded[number]

    def _load_attribute(self, module: str, name: str) -> object:
        return getattr(importlib.import_module(module), name)

    def _load_code(self, marshalled: bytes) -> object:
        return marshal.loads(marshalled)

    def _load_collection(self, kind: type, pickled: bytes) -> object:
        return kind(pickle.loads(pickled))

    def _load_tensor(self, data: Any, dtype: Any, shape: tuple[int, ...], on_gpu: bool) -> object:
        tensor = sys.modules["torch"].frombuffer(data, dtype=dtype).reshape(shape)
        return tensor.to(self._device if on_gpu else "cpu", copy=len(data) < SMALLEST_MAPPED)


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
        self._arrays: list[tuple[int, int]] = manifest["arrays"]
        self._mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        sys.path[:0] = map(os.path.abspath, manifest["path_before"])
        sys.path += map(os.path.abspath, manifest["path_after"])
        sys.argv[:] = manifest["argv"]
        for file, lines in manifest["sources"].items():
            linecache.cache[file] = (0, None, lines, file)  # with no time, it is never reread
        os.environ[_FOLDER_VARIABLE] = str(folder)

    def load(self, device: str) -> Loaded:
        """A new copy of everything. Large arrays share their memory until they are written to."""
        with open(self._pickle, "rb") as file:
            unpickler = _Unpickler(file, self._map_arrays(), device)
            trainable, named, tuples = unpickler.load()
            return Loaded(trainable, Objects(named, tuples), main=unpickler.load())

    def _map_arrays(self) -> list[memoryview]:
        if not self._arrays:
            return []
        if len(self._mappings) >= _MOST_MAPPINGS:
            gc.collect()  # functions and their globals form cycles
        with (self._folder / ARRAYS).open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if len(mapping) != self._arrays[-1][1]:
            raise NotLoadableError(
                f"{self._folder / ARRAYS} is damaged. To store it again, call tune.run with this "
                "directory."
            )
        self._mappings.add(mapping)
        return [memoryview(mapping)[start:end] for start, end in self._arrays]


def find_in_main(name: str) -> object:
    """The `__getattr__` of `__main__` in a child that a worker has spawned."""
    folder = None if name.startswith("__") else os.environ.get(_FOLDER_VARIABLE)
    if folder is None or name not in _main_of(folder):
        raise AttributeError(name)
    return _main_of(folder)[name]


@functools.cache
def _main_of(folder: str) -> dict[str, object]:
    return PickledTrainable(Path(folder)).load("cpu").main
