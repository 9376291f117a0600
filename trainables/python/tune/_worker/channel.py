"""The socket to tune. docs/protocol.md has the messages."""

from __future__ import annotations

import json
import os
import select
import socket
from typing import Any

PROTOCOL = 1
DESCRIPTOR_VARIABLE = "TUNE_FD"

_to_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def encode(message: dict[str, Any]) -> bytes:
    return _to_text(message).encode(errors="replace") + b"\n"


class Channel:
    def __init__(self) -> None:
        """The trainable's own child processes get neither the socket nor the variable."""
        self._socket = socket.socket(fileno=int(os.environ.pop(DESCRIPTOR_VARIABLE)))
        self._socket.set_inheritable(False)
        self._socket.settimeout(None)
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        self._unread = b""
        os.register_at_fork(after_in_child=self._socket.close)

    def send(self, line: bytes) -> None:
        try:
            self._socket.sendall(line)
        except OSError:
            os._exit(1)  # tune is gone, and no result can be kept

    def receive(self) -> dict[str, Any] | None:
        """The next order, or None when there will be no more."""
        while b"\n" not in self._unread:
            if self._socket.fileno() < 0:  # in a forked child
                return None
            # A blocked read is woken in vain as soon as the other end has read what was sent.
            self._readable.poll()
            try:
                more = self._socket.recv(65536)
            except ConnectionError:
                return None
            if not more:
                return None
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        order: dict[str, Any] = json.loads(line)
        return order
