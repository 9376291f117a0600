"""Sets the memory of arrays and tensors aside, in one file that workers map.

Each is stored as a view of its *region*, the block of memory that it lies in. So views of one
block, such as a model's weights and its state_dict, still share it in a worker.
"""

from __future__ import annotations

import mmap
import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

from tune._driver.fingerprint import Fingerprint

_ALIGNMENT = 64


@dataclass
class _Region:
    number: int
    memory: memoryview
    #: The variable that it was found in, if that is known.
    variable: str | None
    #: Only the bytes from `low` to `high` are in use, so only those are written.
    low: int
    high: int = 0


def _memory_at(address: int, size: int, owner: object) -> memoryview:
    import ctypes

    memory: Any = (ctypes.c_char * size).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")


def _root_of(array: Any) -> Any:
    """The NumPy array of which this one is a view."""
    while isinstance(array.base, sys.modules["numpy"].ndarray):
        array = array.base
    return array


def _is_mapped_file(array: Any) -> bool:
    is_whole = isinstance(array.base, mmap.mmap) and getattr(array, "filename", None)
    return bool(is_whole) and array.mode != "c"


def _is_plain_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    if numpy is None or type(value) not in (numpy.ndarray, numpy.memmap):
        return False
    root = _root_of(value)
    return (
        value.nbytes > 0 and root.flags.forc and not (root.dtype.hasobject or _is_mapped_file(root))
    )


def _is_dense_tensor(value: Any) -> bool:
    """A parameter is none, but pickles as one."""
    torch = sys.modules.get("torch")
    return (
        torch is not None
        and type(value) is torch.Tensor
        and value.layout == torch.strided
        and value.device.type in ("cpu", "cuda")
        and not (value.requires_grad or value.is_quantized or value.is_nested or vars(value))
        and not (value.is_conj() or value.is_neg())
        and value.numel() > 0
    )


def reduce_array(value: Any) -> tuple[object, ...] | None:
    """How to pickle those that have no persistent id, where their libraries' ways would not do."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if torch and type(value) is torch.Tensor and value.requires_grad and value.is_leaf:
        return operator.methodcaller("requires_grad_"), (value.detach(),)
    is_array = numpy and type(value) in (numpy.ndarray, numpy.memmap)
    if not (numpy and is_array and _is_mapped_file(root := _root_of(value))):
        return None
    # A file that the script has mapped is mapped again, and not copied.
    if value is root:
        mode, order = value.mode.replace("w", "r"), "C" if value.flags.c_contiguous else "F"
        return numpy.memmap, (value.filename, value.dtype, mode, value.offset, value.shape, order)
    offset = value.__array_interface__["data"][0] - root.__array_interface__["data"][0]
    return numpy.ndarray, (value.shape, value.dtype, root, offset, value.strides)


class Arrays:
    def __init__(self) -> None:
        #: The variable that is being pickled.
        self.variable: str | None = None
        self._regions: dict[object, _Region] = {}

    def describe(self, value: Any) -> tuple[object, ...] | None:
        """The persistent id of an array or a tensor, and otherwise None. It counts in bytes."""
        if _is_plain_array(value):
            root = _root_of(value)
            address = root.__array_interface__["data"][0]
            region = self._region((address, root.nbytes), _memory_at(address, root.nbytes, root))
            offset = value.__array_interface__["data"][0] - address
            return "array", *self._view(region, value, value.strides, offset, value.itemsize)
        if not _is_dense_tensor(value):
            return None
        storage, size = value.untyped_storage(), value.element_size()
        key = storage.data_ptr(), storage.nbytes()
        if key not in self._regions:
            host = value.new_empty(0).set_(storage).cpu() if value.is_cuda else value
            address = host.untyped_storage().data_ptr()
            self._region(key, _memory_at(address, storage.nbytes(), (host, value)))
        strides = tuple(stride * size for stride in value.stride())
        view = self._view(self._regions[key], value, strides, value.storage_offset() * size, size)
        return "tensor", *view, value.is_cuda

    def add_buffer(self, memory: memoryview) -> int:
        """For what another library, such as Arrow, hands to pickle. Returns its region's number."""
        region = self._region(object(), memory)
        region.low, region.high = 0, len(memory)
        return region.number

    def write(self, file: BinaryIO | None, fingerprint: Fingerprint) -> list[tuple[int, int, int]]:
        """For each region, returns its start and end in the file, and the bytes left out before."""
        extents, end = [], 0
        for region in self._regions.values():
            low = region.low - region.low % _ALIGNMENT
            start, data = end + -end % _ALIGNMENT, region.memory[low : region.high]
            if file is not None:
                file.writelines([bytes(start - end), data])
            end = start + len(data)
            extents.append((start, end, low))
            fingerprint.add_array(region.memory[region.low : region.high], region.variable)
        return extents

    def _region(self, key: object, memory: memoryview) -> _Region:
        new = _Region(len(self._regions), memory, self.variable, low=len(memory))
        return self._regions.setdefault(key, new)

    @staticmethod
    def _view(
        region: _Region, value: Any, strides: Iterable[int], offset: int, item_size: int
    ) -> tuple[object, ...]:
        reaches = [(length - 1) * stride for length, stride in zip(value.shape, strides)]
        region.low = min(region.low, offset + sum(min(reach, 0) for reach in reaches))
        region.high = max(region.high, offset + sum(max(reach, 0) for reach in reaches) + item_size)
        return region.number, value.dtype, tuple(value.shape), tuple(strides), offset
