"""A state_dict as JSON and a table of tensors. Reading one builds only the types listed here, so
it runs no code from the file.

Anything but None, a bool, a number, a string or a list becomes a one-key object: {kind: contents}.
"""

from __future__ import annotations

import importlib
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

from tune._safetensors import Archive, can_hold, is_array, is_tensor

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"counter": Counter, "ordered_dict": OrderedDict, "dict": dict}


def _torch_dtype(name: str) -> object:
    torch = importlib.import_module("torch")
    if not isinstance(vars(torch).get(name), torch.dtype):
        raise ValueError(f'"{name}" is no dtype')
    return vars(torch)[name]


_LEAVES: dict[str, Callable[[Any], object]] = {
    "bytes": bytes.fromhex,
    "complex": lambda parts: complex(*parts),
    "range": lambda parts: range(*parts),
    "path": Path,
    "dtype": _torch_dtype,
    "device": lambda name: importlib.import_module("torch").device(name),
}


def flatten(value: Any, path: str, tensors: dict[str, Any]) -> Any:
    """Moves the tensors and arrays in `value` to `tensors`, named by their paths."""

    def items(values: Any) -> list[Any]:
        return [flatten(item, f"{path}.{index}", tensors) for index, item in enumerate(values)]

    if (is_tensor(value) or is_array(value)) and can_hold(value):
        key = path
        while key in tensors:
            key += "'"
        tensors[key] = value
        is_scalar = type(value).__name__ != "ndarray" and not value.shape
        return {"tensor" if is_tensor(value) else "scalar" if is_scalar else "array": key}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, list):
        return items(value)
    if isinstance(value, Mapping):
        kind = next((name for name, each in _MAPPINGS.items() if isinstance(value, each)), "dict")
        pairs = [
            [flatten(key, path, tensors), flatten(item, f"{path}.{key}", tensors)]
            for key, item in value.items()
        ]
        # A module's state_dict keeps the versions of its layers in an attribute.
        return {kind: [pairs, flatten(getattr(value, "_metadata", None), path, tensors)]}
    if isinstance(value, deque):
        return {"deque": [items(value), value.maxlen]}
    for kind, each in _COLLECTIONS.items():
        if isinstance(value, each):
            return {kind: items(value)}
    return _flatten_leaf(value, path)


def _flatten_leaf(value: Any, path: str) -> dict[str, Any]:
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": value.hex()}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if kind in ("torch.dtype", "torch.device"):
        return {type(value).__name__: str(value).rpartition(".")[2]}
    if is_tensor(value) or is_array(value):
        kind += f" of {value.dtype}, {getattr(value, 'layout', 'dense')}"
    raise TypeError(
        f'"{path}" is a {kind}, which cannot be saved without pickle. Track it with save and load '
        "callbacks."
    )


def rebuild(node: Any, archive: Archive) -> Any:
    if isinstance(node, list):
        return [rebuild(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    [(kind, contents)] = node.items()
    if kind == "tensor":
        return archive.tensor(contents)
    if kind in ("array", "scalar"):
        return archive.array(contents)[()] if kind == "scalar" else archive.array(contents)
    if kind in _LEAVES:
        return _LEAVES[kind](contents)
    contents = rebuild(contents, archive)
    if kind == "deque":
        return deque(*contents)
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](contents)
    if kind not in _MAPPINGS:
        raise ValueError(f'it holds a "{kind}", which this tune does not know')
    mapping = _MAPPINGS[kind](dict(contents[0]))
    if contents[1] is not None and kind == "ordered_dict":
        mapping._metadata = contents[1]
    return mapping
