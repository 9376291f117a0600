"""Keeps one trial's torch.distributed group from getting in the way of the next."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any


def _distributed() -> Any:
    """torch.distributed, if it has a process group."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def _is_port_taken() -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", int(os.environ["MASTER_PORT"])))
        except OSError:
            return True
    return False


class ProcessGroup:
    """A group made on import or in `cached` is meant to last. Any other ends with its trial."""

    def __init__(self) -> None:
        self._is_leader = False
        self._is_kept = False
        self._reservation: socket.socket | None = None

    def begin(self, start: Mapping[str, Any]) -> None:
        self._is_leader = start.get("rank") == 0
        self._is_kept = _distributed() is not None
        if "master_port" in start:
            os.environ["MASTER_PORT"] = str(start["master_port"])

    @contextlib.contextmanager
    def keeping(self) -> Iterator[None]:
        before = _distributed()
        yield
        self._is_kept = self._is_kept or (before is None and _distributed() is not None)

    def end(self) -> int | None:
        """Returns a new port for the next trials, if they need one."""
        if _distributed() is not None:
            if self._is_kept:
                return None
            _distributed().destroy_process_group()
        # The old group's store would serve stale keys. It lives while anything refers to the
        # group, which modules of torch that are imported late do for ever.
        if not (self._is_leader and _is_port_taken()):
            return None
        if self._reservation is not None:
            self._reservation.close()
        self._reservation = socket.socket()
        self._reservation.bind(("", 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(self._reservation.getsockname()[1])
