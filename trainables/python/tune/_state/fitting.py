"""Fits a saved state to the object that is to load it."""

from __future__ import annotations

import copy
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tune._state.tensors import is_array, is_tensor

# What torch.compile, DataParallel, DDP and activation checkpointing put into a parameter's name.
_WRAPPERS = {"_orig_mod", "module", "_checkpoint_wrapped_module"}


def unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def with_names_of(present: Mapping[str, Any], saved: Any) -> Any:
    """A module's saved state, named as in `present`, if wrappers are all the difference."""
    if not isinstance(saved, dict) or saved.keys() == present.keys():
        return saved
    names = {unwrapped(name): name for name in present}
    if len(names) != len(present) or sorted(map(unwrapped, saved)) != sorted(names):
        return saved
    renamed: Any = OrderedDict((names[unwrapped(name)], value) for name, value in saved.items())
    versions = {unwrapped(name): each for name, each in getattr(saved, "_metadata", {}).items()}
    renamed._metadata = {
        name: versions.get(unwrapped(name), each)
        for name, each in getattr(present, "_metadata", {}).items()
    }
    return renamed


def arrays_in(present: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Its tensors and arrays, by the names that they are saved under."""
    if is_tensor(present) or is_array(present):
        yield path, present
    elif isinstance(present, (Mapping, list, tuple)):
        for key, item in present.items() if isinstance(present, Mapping) else enumerate(present):
            if not isinstance(item, (int, float, str)):
                yield from arrays_in(item, f"{path}.{key}")


def shaped_like(present: Any, saved: Any) -> Any:
    """`saved`, with what a file cannot hold taken from the value in its place: a tensor's device,
    if that is off the host, a dict's class, and a defaultdict's factory."""
    if is_tensor(saved) and is_tensor(present):
        return saved if present.device.type == "cpu" else saved.to(present.device)
    if isinstance(saved, dict) and isinstance(present, Mapping):
        factory = getattr(present, "default_factory", None) if type(saved) is defaultdict else None
        for key, value in saved.items():
            if key in present:
                saved[key] = shaped_like(present[key], value)
            elif factory is not None and isinstance(value, dict):
                saved[key] = shaped_like(factory(), value)
        is_own_class = isinstance(present, dict) and type(present).__module__ not in (
            "builtins",
            "collections",
        )
        if factory is not None or is_own_class:
            shaped: Any = copy.copy(present)
            shaped.clear()
            for key, value in saved.items():
                shaped[key] = value
            return shaped
    elif isinstance(saved, (list, tuple)) and isinstance(present, (list, tuple)):
        items = [*map(shaped_like, present, saved), *saved[len(present) :]]
        return getattr(saved, "_make", type(saved))(items)
    return saved
