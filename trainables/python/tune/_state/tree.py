"""A state_dict as JSON and a table of tensors. Reading one builds only the types listed here, so
it runs no code from the file.

Anything but None, a bool, a number, a string or a list becomes a one-key object: {kind: contents}.
"""

from __future__ import annotations

import enum
import importlib
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

from tune._state.safetensors import Archive, can_hold
from tune._state.tensors import is_array, is_tensor

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"counter": Counter, "ordered_dict": OrderedDict, "dict": dict}
_FACTORIES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (bool, int, float, str, list, tuple, set, dict, Counter, OrderedDict, deque)
}
# safetensors refuses a header of over 100 MB, so longer bytes are stored as tensors are.
_LONGEST_IN_HEADER = 1024


def _torch_dtype(name: str) -> object:
    torch = importlib.import_module("torch")
    if not isinstance(vars(torch).get(name), torch.dtype):
        raise ValueError(f'"{name}" is no dtype')
    return vars(torch)[name]


_LEAVES: dict[str, Callable[[Any], object]] = {
    "bytes": bytes.fromhex,
    "size": lambda sizes: importlib.import_module("torch").Size(sizes),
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
        key = _store(value, path, tensors)
        is_scalar = type(value).__name__ != "ndarray" and not value.shape
        return {"tensor" if is_tensor(value) else "scalar" if is_scalar else "array": key}
    if is_tensor(value) and str(value.layout) in ("torch.sparse_coo", "torch.sparse_csr"):
        coo = value.detach().to_sparse_coo()
        parts = [coo._indices(), coo._values(), list(coo.shape), coo.is_coalesced()]
        return {"sparse": [*items(parts), value.is_sparse]}
    if isinstance(value, bytearray):
        return {"bytearray": _flatten_bytes(value, path, tensors)}
    if isinstance(value, bytes):
        return _flatten_bytes(value, path, tensors)
    if isinstance(value, enum.Enum):
        return {"enum": [_name_of(type(value)), value.name, flatten(value.value, path, tensors)]}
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
        if isinstance(value, defaultdict):
            factory = (name for name, each in _FACTORIES.items() if each is value.default_factory)
            return {"defaultdict": [pairs, next(factory, None)]}
        # A module's state_dict keeps the versions of its layers in an attribute.
        return {kind: [pairs, flatten(getattr(value, "_metadata", None), path, tensors)]}
    if isinstance(value, deque):
        return {"deque": [items(value), value.maxlen]}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {"namedtuple": [_name_of(type(value)), list(value._fields), items(value)]}
    if isinstance(value, tuple) and _name_of(type(value)) == "torch.Size":
        return {"size": list(value)}
    for kind, each in _COLLECTIONS.items():
        if isinstance(value, each):
            return {kind: items(value)}
    return _flatten_leaf(value, path)


def _store(value: Any, path: str, tensors: dict[str, Any]) -> str:
    while path in tensors:
        path += "'"
    tensors[path] = value
    return path


def _flatten_bytes(value: bytes | bytearray, path: str, tensors: dict[str, Any]) -> Any:
    if len(value) <= _LONGEST_IN_HEADER:
        return {"bytes": value.hex()}
    return {"blob": _store(memoryview(value), path, tensors)}


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _find_class(base: type, name: str) -> Any:
    """The latest of that name among the classes that exist. It imports nothing."""
    kinds = [base]
    for kind in kinds:
        kinds += type.__subclasses__(kind)
    return next((kind for kind in reversed(kinds) if _name_of(kind) == name), None)


def _flatten_leaf(value: Any, path: str) -> dict[str, Any]:
    kind = f"{type(value).__module__}.{type(value).__name__}"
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


def _rebuild_sparse(indices: Any, values: Any, shape: Any, is_coalesced: bool, is_coo: bool) -> Any:
    tensor = importlib.import_module("torch").sparse_coo_tensor(
        indices, values, shape, is_coalesced=is_coalesced, check_invariants=True
    )
    return tensor if is_coo else tensor.to_sparse_csr()


def _rebuild_namedtuple(known: Any, name: str, fields: list[str], members: list[Any]) -> Any:
    if name not in known:
        known[name] = _find_class(tuple, name)
        if list(getattr(known[name], "_fields", ())) != fields:
            known[name] = namedtuple(name.rpartition(".")[2], fields, rename=True)
    return tuple.__new__(known[name], members)


def _rebuild_enum(known: Any, name: str, member: str, value: Any) -> Any:
    if name not in known:
        known[name] = _find_class(enum.Enum, name)
    return getattr(known[name], "__members__", {}).get(member, value)


def rebuild(node: Any, archive: Archive, classes: dict[str, Any]) -> Any:
    """`classes` starts empty, and keeps those that have been looked up."""
    if isinstance(node, list):
        return [rebuild(item, archive, classes) for item in node]
    if not isinstance(node, dict):
        return node
    [(kind, contents)] = node.items()
    if kind == "tensor":
        return archive.tensor(contents)
    if kind in ("array", "scalar"):
        return archive.array(contents)[()] if kind == "scalar" else archive.array(contents)
    if kind in _LEAVES:
        return _LEAVES[kind](contents)
    if kind == "blob":
        return archive.blob(contents)
    contents = rebuild(contents, archive, classes)
    if kind == "bytearray":
        return bytearray(contents)
    if kind == "sparse":
        return _rebuild_sparse(*contents)
    if kind in ("namedtuple", "enum"):
        return (_rebuild_enum if kind == "enum" else _rebuild_namedtuple)(classes, *contents)
    if kind == "defaultdict":
        return defaultdict(_FACTORIES.get(contents[1]), contents[0])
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
