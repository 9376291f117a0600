"""cloudpickle, with large arrays set aside for workers to map. _pickled.py reads what it writes."""

from __future__ import annotations

import functools
import linecache
import marshal
import mmap
import os
import pickle
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from tune._driver.fingerprint import Fingerprint, is_installed
from tune._driver.names import steady_repr
from tune._pickled import SMALLEST_MAPPED

_SCALARS = {bool, int, float, str, type(None)}
_CACHED_FUNCTION = type(functools.cache(len))
# From these sizes on, a list or an array counts as data and not as a setting.
_FEWEST_ITEMS, _FEWEST_BYTES = 16, 128

# Each process has its own. With a copy, `from random import random` would ignore the trial's seed.
_PROCESS_STATE = [
    ("random", "_inst"),
    ("numpy.random.mtrand", "_rand"),
    ("torch", "default_generator"),
    ("os", "environ"),
    ("sys", "stdout"),
    ("sys", "stderr"),
    ("sys", "argv"),
    ("sys", "path"),
]


def _is_dense_tensor(value: Any) -> bool:
    """A parameter is none, but pickles as one."""
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and type(value) is torch.Tensor
        and value.layout == torch.strided
        and value.device.type in ("cpu", "cuda")
        and not (value.requires_grad or value.is_quantized or value.is_nested or vars(value))
        and value.numel() > 0
    )


def _describe_tensor(tensor: Any) -> tuple[object, ...]:
    """torch's own pickle copies all of a view's storage, and names the driver's GPU."""
    import ctypes

    dense = tensor.cpu().resolve_conj().resolve_neg().contiguous()
    data: Any = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
    data.owner = dense
    return "tensor", pickle.PickleBuffer(data), dense.dtype, tuple(dense.shape), tensor.is_cuda


def _reduce_array(numpy: Any, array: Any) -> Any:
    """NumPy sets aside only plain, contiguous arrays."""
    if isinstance(array.base, mmap.mmap) and getattr(array, "mode", None) in ("r", "r+", "w+"):
        mode, order = array.mode.replace("w", "r"), "C" if array.flags.c_contiguous else "F"
        if array.filename:
            return numpy.memmap, (
                array.filename,
                array.dtype,
                mode,
                array.offset,
                array.shape,
                order,
            )
    if type(array) is numpy.ndarray and array.flags.forc:
        return NotImplemented
    return numpy.ascontiguousarray(array).__reduce_ex__(pickle.HIGHEST_PROTOCOL)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: BinaryIO, arrays: BinaryIO) -> None:
        self.fingerprint = Fingerprint()
        #: Where each large array begins and ends in `arrays`.
        self.extents: list[tuple[int, int]] = []
        #: The lines of each file or cell that has code in the pickle.
        self.sources: dict[str, list[str]] = {}
        #: What `__main__` defines of that code.
        self.main: dict[str, object] = {}
        self._arrays = arrays
        self._process_state = {
            id(getattr(sys.modules[module], name)): ("attribute", module, name)
            for module, name in _PROCESS_STATE
            if hasattr(sys.modules.get(module), name)
        }
        # The number of each object that has a persistent id. Holding it keeps its address unique.
        self._numbered: dict[int, tuple[int, object]] = {}
        # Bytes of our own making, whose content the fingerprint already has.
        self._counted: bytes | None = None
        super().__init__(file, protocol=5, buffer_callback=self._keeps_in_pickle)

    def persistent_id(self, value: object) -> tuple[object, ...] | None:
        """pickle calls this for every object."""
        if type(value) in _SCALARS:
            self.fingerprint.add_value(value)
        elif type(value) is bytes:
            if value is not self._counted:
                self.fingerprint.add_bytes(value)
        elif id(value) in self._numbered:
            return self._numbered[id(value)][:1]
        elif description := self._describe(value):
            self._numbered[id(value)] = (number := len(self._numbered), value)
            return number, *description
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (FunctionType, type, _CACHED_FUNCTION)):
            name = getattr(value, "__qualname__", "")
            is_in_main = value.__module__ == "__main__"
            if is_in_main and name.isidentifier():
                self.main[name] = value
            if isinstance(value, _CACHED_FUNCTION) and (is_in_main or "<locals>" in name):
                # It would be pickled by a name that workers do not have.
                arguments = value.__wrapped__, value.cache_parameters()
                return lambda inner, options: functools.lru_cache(**options)(inner), arguments
        elif (numpy := sys.modules.get("numpy")) and type(value) in (numpy.ndarray, numpy.memmap):
            return _reduce_array(numpy, value)
        return super().reducer_override(value)

    def _describe(self, value: Any) -> tuple[object, ...] | None:
        if isinstance(value, CodeType):
            self.fingerprint.add_code(value)
            if not is_installed(value.co_filename):
                self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            self._counted = marshal.dumps(value)
            return "code", self._counted
        if id(value) in self._process_state:
            return self._process_state[id(value)]
        kind = type(value)
        is_long_list = kind is list and len(value) >= _FEWEST_ITEMS
        if (is_long_list or kind in (set, frozenset)) and set(map(type, value)) <= _SCALARS:
            # In one piece, which is quicker. A set is sorted, since its order is the process's.
            items = value if is_long_list else sorted(value, key=repr)
            if is_long_list:
                self.fingerprint.add_data(repr(items).encode(), f"a list of {len(items):,} items")
            else:
                self.fingerprint.add_value(items)
            self._counted = pickle.dumps(items)
            return "collection", kind, self._counted
        if is_long_list and not isinstance(value[0], (ModuleType, FunctionType, type)):
            # Rows, such as (text, label). Another split or order shows in the first few.
            rows = f"{len(value)} {[steady_repr(row) for row in value[:_FEWEST_ITEMS]]}"
            self.fingerprint.add_data(rows.encode(), f"a list of {len(value):,} items")
        return _describe_tensor(value) if _is_dense_tensor(value) else None

    def _keeps_in_pickle(self, buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        if len(data) < _FEWEST_BYTES:
            self.fingerprint.add_bytes(data)
        else:
            self.fingerprint.add_data(data, f"an array of {len(data):,} bytes")
        if len(data) < SMALLEST_MAPPED:
            return True
        self._arrays.write(bytes(-self._arrays.tell() % mmap.PAGESIZE))
        start = self._arrays.tell()
        self._arrays.write(data)
        self.extents.append((start, start + len(data)))
        return False


def checksum_of(value: object) -> int:
    """Pickles it to nowhere, and so also tests whether that can be done."""
    with open(os.devnull, "wb") as nowhere:
        pickler = Pickler(nowhere, nowhere)
        pickler.dump(value)
    return pickler.fingerprint.code
