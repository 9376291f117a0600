"""What outlives a trial: the cache, and the memory that is held besides."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import zlib
from collections.abc import Callable, Hashable
from typing import Any

from tune._generators import Generators

_WORTH_COLLECTING = 4 << 20
_PAGE = os.sysconf("SC_PAGE_SIZE")


def _cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch is not None and torch.cuda.is_initialized() else None


def _give_back_free_memory() -> None:
    gc.collect()
    with contextlib.suppress(ImportError, AttributeError):  # only glibc has it
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)


class Memory:
    def __init__(self, generators: Generators) -> None:
        self._generators = generators
        self._statm = os.open("/proc/self/statm", os.O_RDONLY)
        self._collected_at = self._private_bytes()
        self._cache: dict[Hashable, Any] = {}
        self._adopted = (0, 0)

    def cached(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._cache:
            before = self.held()
            with self._generators.untouched():
                self._generators.seed(zlib.crc32(repr(key).encode()) >> 1)
                self._cache[key] = make()
            self.adopt(since=before)
        return self._cache[key]

    def held(self) -> tuple[int, int]:
        """The bytes on the host and on GPUs, less those that are kept on purpose."""
        host, device, cuda = self._private_bytes(), 0, _cuda()
        # A model is often part of a cycle, and collecting takes long once torch is loaded.
        if cuda is not None or abs(host - self._collected_at) > _WORTH_COLLECTING:
            _give_back_free_memory()
            host = self._collected_at = self._private_bytes()
        if cuda is not None:
            cuda.empty_cache()
            device = sum(map(cuda.memory_allocated, range(cuda.device_count())))
        return max(host - self._adopted[0], 0), max(device - self._adopted[1], 0)

    def adopt(self, since: tuple[int, int] = (0, 0)) -> None:
        """Counts what has been taken since then as kept on purpose."""
        host, device = (
            kept + now - then for kept, now, then in zip(self._adopted, self.held(), since)
        )
        self._adopted = (host, device)

    def _private_bytes(self) -> int:
        _, resident, shared, *_ = os.pread(self._statm, 128, 0).split()
        return (int(resident) - int(shared)) * _PAGE
