"""Reads what _driver/pickler.py writes. Directories hold such pickles, so their meaning stays."""

from __future__ import annotations

import builtins
import importlib
import marshal
import pickle
import sys
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple


class Region(NamedTuple):
    memory: memoryview
    #: The offset that its first byte had in the driver's block of memory.
    skipped: int


class Kept:
    """What stays the same object from one load to the next."""

    def __init__(self) -> None:
        #: Those of every function that the script or notebook defines.
        self.script_globals: dict[str, Any] = {}
        #: The shared objects, by module and name.
        self.shared: dict[tuple[str, str], object] = {}
        #: The ids of those that the import did not make, until they are filled.
        self.blank: dict[int, str] = {}


class Unpickler(pickle.Unpickler):
    def __init__(
        self, file: BinaryIO, regions: list[Region], buffers: list[int], device: str, kept: Kept
    ) -> None:
        super().__init__(file, buffers=[regions[number].memory for number in buffers])
        self._regions, self._device, self._kept = regions, device, kept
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

    def _load_shared(self, module: str, name: str, kind: Any) -> object:
        shared = self._kept.shared
        if (module, name) not in shared:
            value = getattr(importlib.import_module(module), name.removesuffix("()"), None)
            value = value() if name.endswith("()") and value else value
            # The script has put another object there than the import does.
            if type(value) is not kind or any(value is each for each in shared.values()):
                value = (dict if issubclass(kind, dict) else kind).__new__(kind)
                self._kept.blank[id(value)] = f"{module}.{name}"
            shared[module, name] = value
        return shared[module, name]

    def _load_globals(self, about_script: list[tuple[str, object]]) -> object:
        self._kept.script_globals.update(about_script, __builtins__=builtins)
        return self._kept.script_globals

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


def refill(target: Any, items: Any, attributes: dict[str, object] | None) -> None:
    if attributes is not None:
        vars(target).clear()
        vars(target).update(attributes)
    if items is not None:
        kind = type(items)  # not a subclass's own methods
        kind.clear(target)
        (kind.extend if kind is list else kind.update)(target, items)


def set_defaults(function: Any, defaults: dict[int | str, object]) -> None:
    by_place = enumerate(function.__defaults__ or ())
    function.__defaults__ = tuple(defaults.get(place, old) for place, old in by_place)
    for name in defaults.keys() & (function.__kwdefaults__ or {}):
        function.__kwdefaults__[name] = defaults[name]


#: What each action of a Step in _driver/module_variables.py does.
ACTIONS: dict[str, Callable[..., None]] = {
    "assign": setattr,
    "refill": refill,
    "set_defaults": set_defaults,
}
