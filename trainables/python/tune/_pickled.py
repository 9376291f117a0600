"""Loads the trainable that `tune.run` has stored. docs/resuming.md describes the folder's files."""

from __future__ import annotations

import builtins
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
PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"

_FOLDER_VARIABLE = "TUNE_PICKLED"
# Each holds a descriptor.
_MOST_MAPPINGS = 8


class NotLoadableError(Exception):
    """Needs no traceback."""


class _Region(NamedTuple):
    memory: memoryview
    #: The offset that its first byte had in the driver's block of memory.
    skipped: int


class _Unpickler(pickle.Unpickler):
    """Reads the persistent ids of _driver/pickler.py. They are stored, so their meaning stays."""

    def __init__(
        self,
        file: BinaryIO,
        regions: list[_Region],
        buffers: list[int],
        device: str,
        script_globals: dict[str, Any],
    ) -> None:
        super().__init__(file, buffers=[regions[number].memory for number in buffers])
        self._regions, self._device, self._globals = regions, device, script_globals
        self._loaded: dict[int, object] = {}
        self._storages: dict[tuple[int, str], Any] = {}

    def persistent_load(self, pid: Any) -> object:
        number, *description = pid
        if description:
            kind, *arguments = description
            self._loaded[number] = getattr(self, f"_load_{kind}")(*arguments)
        return self._loaded[number]

    def _load_attribute(self, module: str, name: str) -> object:
        return getattr(importlib.import_module(module), name)

    def _load_globals(self, about_script: list[tuple[str, object]]) -> object:
        self._globals.update(about_script, __builtins__=builtins)
        return self._globals

    def _load_code(self, marshalled: bytes) -> object:
        return marshal.loads(marshalled)

    def _load_collection(self, kind: type, pickled: bytes) -> object:
        return kind(pickle.loads(pickled))

    def _load_array(self, region: int, dtype: Any, shape: Any, strides: Any, offset: int) -> object:
        memory, skipped = self._regions[region]
        return sys.modules["numpy"].ndarray(shape, dtype, memory, offset - skipped, strides)

    def _load_tensor(
        self, region: int, dtype: Any, shape: Any, strides: Any, offset: int, on_gpu: bool
    ) -> object:
        torch, (memory, skipped) = sys.modules["torch"], self._regions[region]
        device = self._device if on_gpu else "cpu"
        if (region, device) not in self._storages:
            whole = torch.frombuffer(memory, dtype=torch.uint8).to(device)
            self._storages[region, device] = whole.untyped_storage()
        tensor = torch.empty(0, dtype=dtype, device=device)
        size = tensor.element_size()
        steps = [stride // size for stride in strides]
        return tensor.set_(self._storages[region, device], (offset - skipped) // size, shape, steps)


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
        # Those of every function that the script or notebook defines.
        self._globals: dict[str, Any] = {}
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
            unpickler = _Unpickler(file, self._map(), self._buffers, device, self._globals)
            trainable, objects = unpickler.load()
            for owner, name, value in iter(unpickler.load, None):
                setattr(owner, name, value)
                if isinstance(value, type) and value.__module__ == owner.__name__:
                    self._attributes.setdefault(value, set(vars(value)))
        return trainable, Objects(*objects)

    def unload(self) -> None:
        """Frees the script's variables. Classes stay, but lose what a trial has added."""
        self._globals.clear()
        while self._attributes:
            kind, names = self._attributes.popitem()
            for name in vars(kind).keys() - names:
                delattr(kind, name)

    def _map(self) -> list[_Region]:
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
        return [_Region(whole[start:end], skipped) for start, end, skipped in self._regions]


def find_in_main(name: str) -> object:
    """The `__getattr__` of `__main__` in a child that a worker has spawned."""
    main = vars(sys.modules["__main__"])
    if not name.startswith("__") and _FOLDER_VARIABLE in os.environ:
        del main["__getattr__"]
        PickledTrainable(Path(os.environ[_FOLDER_VARIABLE])).load("cpu")
    if name not in main:
        raise AttributeError(name)
    return main[name]
