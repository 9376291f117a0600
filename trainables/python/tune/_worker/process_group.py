"""Where a group's ranks meet in torch.distributed, and what becomes of that between trials."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any

from tune._worker.imports import Imports
from tune._worker.start import Start

_LOOPBACK = "127.0.0.1"


def _distributed() -> Any:
    """torch.distributed, if it has a process group."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


class _Rendezvous:
    """Takes the place of the TCPStore that each init_process_group would start.

    torch's listens on every interface whatever MASTER_ADDR says, and the first can never be closed,
    since modules that torch imports late refer to it for ever. So rank 0 keeps one store, on a
    socket of our own, and each process group gets a part of it under a new prefix.
    """

    def __init__(self) -> None:
        self.port = int(os.environ["MASTER_PORT"])
        self.server: Any = None
        self._address = os.environ["MASTER_ADDR"]
        self._place = (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        self.begin("import")

    def begin(self, scope: str) -> None:
        self._scope, self._groups = scope, 0

    def install(self, module: Any) -> None:
        original = module._create_c10d_store

        # The host and port are ignored: code often sets them to localhost and a fixed number, at
        # which groups that run side by side would meet each other.
        def create(
            host: str, port: int, rank: int, world_size: int, timeout: Any, *more: Any
        ) -> Any:
            if (rank, world_size) != self._place:
                return original(host, port, rank, world_size, timeout, *more)
            return self._join(sys.modules["torch.distributed"], timeout)

        module._create_c10d_store = create

    def _join(self, dist: Any, timeout: Any) -> Any:
        if self._place[0] == 0 and self.server is None:
            # Other nodes may reach this one at another address than its own name has here.
            is_local = self._address == _LOOPBACK
            listener = socket.create_server((_LOOPBACK, self.port)) if is_local else None
            self.server = dist.TCPStore(
                self._address,
                self.port,
                is_master=True,
                wait_for_workers=False,
                master_listen_fd=listener.detach() if listener else None,
            )
        self._groups += 1
        client = dist.TCPStore(self._address, self.port, is_master=False, timeout=timeout)
        return dist.PrefixStore(f"{self._scope}/{self._groups}", client)


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError:
            return True
    return False


class ProcessGroup:
    """A group made on import or in `cached` is meant to last. Any other ends with its trial."""

    def __init__(self, imports: Imports) -> None:
        self._is_leader = False
        self._is_kept = False
        self._reservation: socket.socket | None = None
        self._rendezvous: _Rendezvous | None = None
        if os.environ.pop("TUNE_GROUP", None):
            self._rendezvous = _Rendezvous()
            imports.after("torch.distributed.rendezvous", self._rendezvous.install)

    def begin(self, start: Start) -> None:
        self._is_leader = start.rank == 0
        self._is_kept = _distributed() is not None
        if self._rendezvous is None:
            return
        self._rendezvous.begin(f"{start.trial}/{start.attempt}")
        if start.master_port is not None:
            self._rendezvous.port = start.master_port
            os.environ["MASTER_PORT"] = str(start.master_port)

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
        # A store that the trainable started itself, and left open, would serve stale keys.
        rendezvous = self._rendezvous
        if not (rendezvous and self._is_leader):
            return None
        if rendezvous.server is not None or not _is_taken(rendezvous.port):
            return None
        if self._reservation is not None:
            self._reservation.close()
        self._reservation = socket.socket()
        self._reservation.bind(("", 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(self._reservation.getsockname()[1])
