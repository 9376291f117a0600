"""Tensors and arrays, without importing torch or NumPy."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Iterator
from typing import Any

_PIECE = 2 << 20


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def has_own_memory(tensor: Any) -> bool:
    """A sparse tensor has none, nor has a wrapper of other tensors, such as a DTensor."""
    is_plain = type(tensor).__torch_dispatch__ is sys.modules["torch"].Tensor.__torch_dispatch__
    return is_plain and str(tensor.layout) == "torch.strided"


def pieces_of(value: Any) -> Iterator[Any]:
    """Its bytes in row-major order, so that a copy from a GPU or of a view takes little memory.

    Each piece is valid until the next.
    """
    size = size_of(value)
    if isinstance(value, memoryview):
        yield value
    elif size > _PIECE and value.shape:
        rows = max(_PIECE * len(value) // size, 1)
        value = value.detach() if is_tensor(value) else value
        for row in range(0, len(value), rows):
            yield from pieces_of(value[row : row + rows] if rows > 1 else value[row, ...])
    elif not is_tensor(value):
        yield value.tobytes()
    elif size:
        import ctypes

        host = value.detach().cpu().resolve_conj().resolve_neg().contiguous()
        yield (ctypes.c_char * size).from_address(host.data_ptr())


def size_of(value: Any) -> int:
    width = value.element_size() if is_tensor(value) else value.itemsize
    return int(math.prod(value.shape) * width)


def memory_of(value: Any) -> Hashable:
    """Equal for tied tensors: those that are the same view of the same memory."""
    if not is_tensor(value) or not value.numel():
        return id(value)
    view = (value.dtype, value.shape, value.stride(), value.is_conj(), value.is_neg())
    return (value.device, value.data_ptr(), *view)
