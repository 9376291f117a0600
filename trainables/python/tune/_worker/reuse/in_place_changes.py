"""Notices that a trial has changed a cached value in place."""

from __future__ import annotations

import gc
import operator
import sys
import zlib
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from tune._state.safetensors import can_hold
from tune._state.tensors import is_array, is_tensor, pieces_of
from tune._state.tracked_generator import TrackedGenerator

# Further from the top than so many objects, a change goes unnoticed.
_MOST_OBJECTS = 200_000
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_SHARED_GENERATORS = [("random", "_inst"), ("numpy.random.mtrand", "_rand")]
_SHARED_GENERATORS.append(("torch", "default_generator"))
_CONTAINERS = (list, tuple, dict, set)


def checksum(array: Any) -> object:
    """Of a NumPy array or a tensor. A mapped file may be far too large to read."""
    if type(array).__name__.startswith("Uninitialized"):
        return None
    if is_tensor(array) and str(array.layout) in ("torch.sparse_coo", "torch.sparse_csr"):
        entries = array.detach().to_sparse_coo()
        return array.shape, checksum(entries._indices()), checksum(entries._values())
    outline = tuple(array.shape), str(array.dtype)
    if type(array).__name__ == "memmap":
        return *outline, array.filename, array.offset
    if is_tensor(array) and (array.is_meta or not can_hold(array)):
        return outline
    crc = 0
    for piece in pieces_of(array):
        crc = zlib.crc32(piece, crc)
    return *outline, crc


def _mark(array: Any) -> object:
    """torch counts the writes to a tensor, which spares a copy from the GPU."""
    if not is_tensor(array) or type(array).__name__.startswith("Uninitialized"):
        return checksum(array)
    version = 0 if array.is_inference() else array._version
    has_gradient = array.is_leaf and array.grad is not None
    return (
        version,
        array.device,
        array.requires_grad,
        has_gradient,
        array.is_cpu and checksum(array),
    )


def is_generator(value: Any) -> bool:
    """Not one of the process's own, which tune seeds for each trial and each maker."""
    if type(value).__name__ not in ("Generator", "Random", "RandomState"):
        return False
    shared = (getattr(sys.modules.get(module), name, None) for module, name in _SHARED_GENERATORS)
    return TrackedGenerator.fits(value) and not any(value is each for each in shared)


def contents_of(value: Any) -> Iterator[Any]:
    """The objects that it holds, nearest first. Not those of a module, a class or an array."""
    pending, seen = [value], {id(value)}
    for each in pending:
        yield each
        if _is_shared(each) or is_tensor(each) or is_array(each) or is_generator(each):
            continue
        is_function = isinstance(each, FunctionType)
        inner = [each.__closure__, each.__defaults__] if is_function else gc.get_referents(each)
        for item in inner[: _MOST_OBJECTS - len(pending)]:
            if type(item) not in _SCALARS and id(item) not in seen:
                seen.add(id(item))
                pending.append(item)


def _is_shared(value: Any) -> bool:
    """A module, a class, a logger and the trial are no part of a value that refers to them."""
    package = str(type(value).__module__).partition(".")[0]
    return isinstance(value, (type, ModuleType)) or package in ("logging", "tune")


def _attributes_of(value: Any) -> dict[str, Any]:
    return vars(value) if type(value).__dictoffset__ and not _is_shared(value) else {}


def _members(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


class Contents:
    """The arrays and tensors in a value, wherever they are, and the members of its lists and dicts.

    So are its objects' public attributes. Private and new ones may be an object's own cache.
    """

    def __init__(self, objects: list[Any]) -> None:
        """Takes the `contents_of` a value, which begin with the value itself."""
        self._value = objects[0]
        arrays = (each for each in objects if is_tensor(each) or is_array(each))
        self._arrays = [(each, _mark(each)) for each in arrays]
        generators = map(TrackedGenerator, filter(is_generator, objects))
        self._generators = [(each, each.state_dict()) for each in generators]
        self._attributes = [
            (attributes, name, item)
            for attributes in map(_attributes_of, objects)
            for name, item in attributes.items()
            if not str(name).startswith("_")
        ]
        self._containers: list[tuple[Any, list[Any]]] = []
        pending, room = [self._value], _MOST_OBJECTS
        for each in pending:
            if type(each) in _CONTAINERS and room > 0:
                members = _members(each)
                self._containers.append((each, members))
                pending += (item for item in members[:room] if type(item) in _CONTAINERS)
                room -= len(members) + 1

    def rewind_generators(self) -> None:
        """Such as a DataLoader's own."""
        for generator, state in self._generators:
            generator.load_state_dict(state)

    def have_changed(self) -> bool:
        for container, before in self._containers:
            now = _members(container)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return True
        if any(owner.get(name, ...) is not item for owner, name, item in self._attributes):
            return True
        if not self._arrays:
            return False
        held = set(map(id, contents_of(self._value)))
        is_whole = len(held) < _MOST_OBJECTS
        return any(
            (is_whole and id(array) not in held) or _mark(array) != mark
            for array, mark in self._arrays
        )
