"""systemd and Slurm send TERM to every process. A trial puts it off, so that tune can save it."""

from __future__ import annotations

import importlib
import os
import signal
import threading
import time
from types import FrameType

_PATIENCE_S = 0.5
# The C module gives plain numbers, and takes a tenth of the time of `signal`'s own functions.
_signal = importlib.import_module("_signal")


def _die() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


class DeferredTerm:
    def __init__(self) -> None:
        self.received_at: float | None = None
        # A forked child is no worker, and may be deep in C code when it is told to end.
        # Python drops a signal that comes before the child runs, so TERM is blocked until then.
        self._forking = threading.local()
        os.register_at_fork(after_in_child=self.end)
        os.register_at_fork(
            before=self._block, after_in_parent=self._unblock, after_in_child=self._unblock
        )

    def begin(self) -> None:
        if _signal.getsignal(_signal.SIGTERM) == _signal.SIG_DFL:
            _signal.signal(_signal.SIGTERM, self._on_term)

    def end(self) -> None:
        if _signal.getsignal(_signal.SIGTERM) == self._on_term:
            _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)

    def deliver_if_overdue(self) -> None:
        """For when tune has let the trial go on, and so is not stopping too."""
        if self.received_at is not None and time.monotonic() - self.received_at > _PATIENCE_S:
            _die()

    def _block(self) -> None:
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _unblock(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._forking.mask)

    def _on_term(self, number: int, frame: FrameType | None) -> None:
        if self.received_at is None:
            self.received_at = time.monotonic()
