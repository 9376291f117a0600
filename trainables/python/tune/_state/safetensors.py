"""Tensors and arrays in a safetensors file, with no library's help."""

from __future__ import annotations

import importlib
import json
import math
import mmap
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from tune._state.tensors import has_own_memory, is_tensor, memory_of, pieces_of, size_of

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
# As torch aligns its own tensors, which keeps results the same to the bit.
_ALIGNMENT = 64


def can_hold(value: Any) -> bool:
    return (not is_tensor(value) or has_own_memory(value)) and _dtype_name(value) in _DTYPES


def _dtype_name(value: Any) -> str:
    return "uint8" if isinstance(value, memoryview) else str(value.dtype).rpartition(".")[2]


def write(file: Path, tensors: dict[str, Any], metadata: dict[str, str]) -> None:
    """Takes tensors, arrays, and views of bytes. Tied tensors are stored once. The metadata maps
    each further name to the stored one, as in the safetensors library's own save_model."""
    metadata = {"format": "pt", **metadata}
    first_names: dict[Hashable, str] = {}
    stored = []
    for key, value in tensors.items():
        first = first_names.setdefault(memory_of(value), key) if is_tensor(value) else key
        if first == key or key in metadata:
            stored.append((key, value))
        else:
            metadata[key] = first
    # The format allows no gaps, so those whose size would misalign the next come last.
    stored.sort(key=lambda entry: (-math.gcd(size := size_of(entry[1]), _ALIGNMENT), -size))

    table: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for key, value in stored:
        start, end = end, end + size_of(value)
        table[key] = {
            "dtype": _DTYPES[_dtype_name(value)],
            "shape": list(value.shape),
            "data_offsets": [start, end],
        }
    header = json.dumps(table).encode()
    header += b" " * (-(_WORD + len(header)) % _ALIGNMENT)
    with file.open("wb") as out:
        out.write(len(header).to_bytes(_WORD, "little") + header)
        for _, value in stored:
            out.writelines(pieces_of(value))


class Archive:
    """Reads each tensor when it is first asked for, into memory of its own: on the host, or on the
    device that `devices` has for its name. Tied names give one and the same tensor."""

    def __init__(self, file: Path) -> None:
        self.devices: dict[str, str] = {}
        #: The names to give as views of the file. To copy from those takes no memory.
        self.mapped: set[str] = set()
        self._mapping: mmap.mmap | None = None
        self._ranges: list[tuple[int, int]] = []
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

    def array(self, key: str) -> Any:
        numpy, (dtype, shape) = importlib.import_module("numpy"), self._outline(key)
        if (view := self._map(key)) is not None:
            return numpy.frombuffer(view, dtype).reshape(shape)
        array = numpy.empty(shape, dtype)
        self._read_into(key, array.reshape(-1).view("uint8"))
        return array

    def blob(self, key: str) -> bytes:
        start, end = self._range(key)
        with self._file.open("rb") as source:
            source.seek(start)
            return source.read(end - start)

    def shape_of(self, key: str) -> list[int] | None:
        return self._outline(key)[1] if key in self._table else None

    def close(self) -> None:
        """A view of the file that is still in use gets memory of its own, since the file may go."""
        self._tensors.clear()
        mapping, self._mapping = self._mapping and weakref.ref(self._mapping), None
        if mapping and (kept := mapping()) is not None:
            for start, end in self._ranges:
                pages = slice(start - start % mmap.PAGESIZE, end, mmap.PAGESIZE)
                kept[pages] = kept[pages]

    def _on_host(self, key: str) -> Any:
        import ctypes

        torch, (dtype, shape) = importlib.import_module("torch"), self._outline(key)
        if (view := self._map(key)) is not None:
            return torch.frombuffer(view, dtype=getattr(torch, dtype)).reshape(shape)
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
        if size := size_of(tensor):
            self._read_into(key, (ctypes.c_char * size).from_address(tensor.data_ptr()))
        return tensor

    def _outline(self, key: str) -> tuple[str, list[int]]:
        return _NAMES[self._table[key]["dtype"]], self._table[key]["shape"]

    def _range(self, key: str) -> tuple[int, int]:
        start, end = self._table[key]["data_offsets"]
        return self._start + start, self._start + end

    def _map(self, key: str) -> memoryview | None:
        start, end = self._range(key)
        if key not in self.mapped or end - start < 1 << 16 or start % _ALIGNMENT:
            return None
        if self._mapping is None:
            with self._file.open("rb") as source:
                self._mapping = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_COPY)
        self._ranges.append((start, end))
        return memoryview(self._mapping)[start:end]

    def _read_into(self, key: str, memory: Any) -> None:
        start, end = self._range(key)
        with self._file.open("rb") as source:
            source.seek(start)
            if len(memory) != end - start or source.readinto(memory) != end - start:
                raise ValueError(f'{self._file} is damaged: "{key}" does not fit its shape')
