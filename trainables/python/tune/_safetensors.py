"""Tensors and arrays in a safetensors file, with no library's help."""

from __future__ import annotations

import importlib
import json
import math
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import Any

_DTYPES = {
    "bool": "BOOL",
    "uint8": "U8",
    "int8": "I8",
    "uint16": "U16",
    "int16": "I16",
    "uint32": "U32",
    "int32": "I32",
    "uint64": "U64",
    "int64": "I64",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fn": "F8_E4M3",
    "float16": "F16",
    "bfloat16": "BF16",
    "float32": "F32",
    "float64": "F64",
    "complex64": "C64",
}
_NAMES = {code: name for name, code in _DTYPES.items()}
_WORD = 8


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def can_hold(value: Any) -> bool:
    return (not is_tensor(value) or _has_own_memory(value)) and _dtype_name(value) in _DTYPES


def _has_own_memory(tensor: Any) -> bool:
    """A sparse tensor has none, nor has a wrapper of other tensors, such as a DTensor."""
    is_plain = type(tensor).__torch_dispatch__ is sys.modules["torch"].Tensor.__torch_dispatch__
    return is_plain and str(tensor.layout) == "torch.strided"


def _dtype_name(value: Any) -> str:
    return str(value.dtype).rpartition(".")[2]


def _bytes_of(value: Any) -> bytes:
    if not is_tensor(value):
        return bytes(value.tobytes())
    import ctypes

    host = value.detach().cpu().resolve_conj().resolve_neg().contiguous()
    return (
        bytes((ctypes.c_char * _size_of(host)).from_address(host.data_ptr()))
        if host.numel()
        else b""
    )


def _width_of(value: Any) -> int:
    return int(value.element_size() if is_tensor(value) else value.itemsize)


def _size_of(value: Any) -> int:
    return int(math.prod(value.shape)) * _width_of(value)


def memory_of(value: Any) -> Hashable:
    """Equal for tied tensors: those that are the same view of the same memory."""
    if not is_tensor(value) or not value.numel():
        return id(value)
    view = (value.dtype, value.shape, value.stride(), value.is_conj(), value.is_neg())
    return (value.device, value.data_ptr(), *view)


def write(file: Path, tensors: dict[str, Any], metadata: dict[str, str]) -> None:
    """Tied tensors are stored once. The metadata maps each further name to the stored one, as in
    the safetensors library's own save_model."""
    metadata = {"format": "pt", **metadata}
    first_names: dict[Hashable, str] = {}
    stored = []
    for key, value in tensors.items():
        first = first_names.setdefault(memory_of(value), key) if is_tensor(value) else key
        if first == key or key in metadata:
            stored.append((key, value))
        else:
            metadata[key] = first
    # Widest first, behind a header of whole words, so that every tensor is aligned.
    stored.sort(key=lambda entry: -_width_of(entry[1]))

    table: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for key, value in stored:
        start, end = end, end + _size_of(value)
        table[key] = {
            "dtype": _DTYPES[_dtype_name(value)],
            "shape": list(value.shape),
            "data_offsets": [start, end],
        }
    header = json.dumps(table).encode()
    header += b" " * (-len(header) % _WORD)
    with file.open("wb") as out:
        out.write(len(header).to_bytes(_WORD, "little") + header)
        for _, value in stored:
            out.write(_bytes_of(value))


class Archive:
    """Reads each tensor when it is first asked for, into memory of its own: on the host, or on the
    device that `devices` has for its name. Tied names give one and the same tensor."""

    def __init__(self, file: Path) -> None:
        self.devices: dict[str, str] = {}
        self._file = file
        self._tensors: dict[str, Any] = {}
        size = file.stat().st_size
        try:
            with file.open("rb") as source:
                length = int.from_bytes(source.read(_WORD), "little")
                self._table = dict(json.loads(source.read(min(length, size))))
            self._start = _WORD + length
            self.metadata: dict[str, str] = self._table.pop("__metadata__", None) or {}
            ends = [entry["data_offsets"][1] for entry in self._table.values()]
            if self._start + max(ends, default=0) != size:
                raise ValueError("its tensors do not add up to its size")
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"{file} is damaged: {error}") from None
        self._ties = {
            name: stored
            for name, stored in self.metadata.items()
            if stored in self._table and name not in self._table and name != "format"
        }

    def names(self) -> list[str]:
        return [*self._table, *self._ties]

    def tensor(self, key: str) -> Any:
        stored = self._ties.get(key, key)
        if stored not in self._tensors:
            self._tensors[stored] = self._on_host(stored).to(self.devices.get(key, "cpu"))
        return self._tensors[stored]

    def _on_host(self, key: str) -> Any:
        torch = importlib.import_module("torch")
        data, dtype, shape = self._read(key)
        if not data:
            return torch.empty(shape, dtype=getattr(torch, dtype))
        # The copy is aligned as torch's own are, which keeps results the same to the bit.
        return torch.frombuffer(data, dtype=getattr(torch, dtype)).reshape(shape).clone()

    def array(self, key: str) -> Any:
        data, dtype, shape = self._read(key)
        return importlib.import_module("numpy").frombuffer(data, dtype).reshape(shape).copy()

    def _read(self, key: str) -> tuple[bytearray, str, list[int]]:
        entry = self._table[key]
        start, end = entry["data_offsets"]
        data = bytearray(end - start)
        with self._file.open("rb") as source:
            source.seek(self._start + start)
            source.readinto(data)
        return data, _NAMES[entry["dtype"]], entry["shape"]
