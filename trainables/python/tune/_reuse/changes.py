"""Notices that a trial has changed a cached value in place."""

from __future__ import annotations

import gc
import operator
import zlib
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from tune._safetensors import can_hold, is_array, is_tensor, pieces_of

# Further from the top than so many objects, a change goes unnoticed.
_MOST_OBJECTS = 200_000
_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_CONTAINERS = (list, tuple, dict, set)


def checksum(array: Any) -> object:
    """Of a NumPy array or a tensor. A mapped file may be far too large to read."""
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
    if not is_tensor(array):
        return checksum(array)
    version = 0 if array.is_inference() else array._version
    return version, array.device, array.requires_grad, array.is_cpu and checksum(array)


def contents_of(value: Any) -> Iterator[Any]:
    """The objects that it holds, nearest first. Not those of a module, a class or an array."""
    pending, seen = [value], {id(value)}
    for each in pending:
        yield each
        if isinstance(each, (type, ModuleType)) or is_tensor(each) or is_array(each):
            continue
        is_function = isinstance(each, FunctionType)
        inner = [each.__closure__, each.__defaults__] if is_function else gc.get_referents(each)
        for item in inner[: _MOST_OBJECTS - len(pending)]:
            if type(item) not in _SCALARS and id(item) not in seen:
                seen.add(id(item))
                pending.append(item)


def _members(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


class Contents:
    """The arrays and tensors in a value, wherever they are, and the members of its lists and dicts.

    An object's other attributes may change, since many fill a cache of their own as they are used.
    """

    def __init__(self, value: object) -> None:
        self._value = value
        arrays = (each for each in contents_of(value) if is_tensor(each) or is_array(each))
        self._arrays = [(each, _mark(each)) for each in arrays]
        self._containers: list[tuple[Any, list[Any]]] = []
        pending, room = [value], _MOST_OBJECTS
        for each in pending:
            if type(each) in _CONTAINERS and room > 0:
                members = _members(each)
                self._containers.append((each, members))
                pending += (item for item in members[:room] if type(item) in _CONTAINERS)
                room -= len(members) + 1

    def have_changed(self) -> bool:
        for container, before in self._containers:
            now = _members(container)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                return True
        if not self._arrays:
            return False
        held = set(map(id, contents_of(self._value)))
        is_whole = len(held) < _MOST_OBJECTS
        return any(
            (is_whole and id(array) not in held) or _mark(array) != mark
            for array, mark in self._arrays
        )
