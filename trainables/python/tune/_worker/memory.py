"""The memory that a worker holds between trials, by which tune notices a leak."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

_WORTH_COLLECTING = 4 << 20
_PAGE = os.sysconf("SC_PAGE_SIZE")


def _cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch is not None and torch.cuda.is_initialized() else None


def _call_allocator(name: str, *arguments: int) -> None:
    with contextlib.suppress(ImportError, AttributeError):  # only glibc has these
        import ctypes

        getattr(ctypes.CDLL(None), name)(*arguments)


def keep_freed_memory() -> None:
    """Otherwise each step hands its tensors back to the system, and faults them in again."""
    trim_threshold, mmap_threshold = -1, -3
    _call_allocator("mallopt", mmap_threshold, 32 << 20)
    _call_allocator("mallopt", trim_threshold, 64 << 20)


def _give_back_free_memory() -> None:
    gc.collect()
    _call_allocator("malloc_trim", 0)


class Memory:
    def __init__(self) -> None:
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._collected_at = self._private_bytes()
        self._adopted = (0, 0)

    def held(self) -> tuple[int, int]:
        """The bytes on the host and on GPUs, less those that are kept on purpose."""
        host, device = self.total()
        return max(host - self._adopted[0], 0), max(device - self._adopted[1], 0)

    def total(self) -> tuple[int, int]:
        host, device, cuda = self._private_bytes(), 0, _cuda()
        # A model is often part of a cycle, and collecting takes long once torch is loaded.
        if cuda is not None or abs(host - self._collected_at) > _WORTH_COLLECTING:
            _give_back_free_memory()
            host = self._collected_at = self._private_bytes()
        if cuda is not None:
            cuda.empty_cache()
            device = sum(map(cuda.memory_allocated, range(cuda.device_count())))
        return host, device

    def adopt(self) -> None:
        """Counts all that is held now as kept on purpose."""
        self._adopted = self.total()

    @contextlib.contextmanager
    def adopting(self) -> Iterator[None]:
        """Counts what the block takes, less what it frees, as kept on purpose."""
        adopted, before = self._adopted, self.total()
        yield
        host, device = (kept + now - then for kept, now, then in zip(adopted, self.total(), before))
        self._adopted = host, device

    @property
    def adopted(self) -> int:
        return sum(self._adopted)

    def _private_bytes(self) -> int:
        _, resident, shared, *_ = os.pread(self._statm, 128, 0).split()
        return (int(resident) - int(shared)) * _PAGE
