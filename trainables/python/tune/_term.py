"""systemd and Slurm send TERM to every process. A trial puts it off, so that tune can save it."""

from __future__ import annotations

import os
import signal
import time
from types import FrameType

_PATIENCE_S = 0.5


def _die() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


class DeferredTerm:
    def __init__(self) -> None:
        self.received_at: float | None = None
        # A forked child is no worker, and may be deep in C code when it is told to end.
        os.register_at_fork(after_in_child=self.end)

    def begin(self) -> None:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_term)

    def end(self) -> None:
        if signal.getsignal(signal.SIGTERM) == self._on_term:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def deliver_if_overdue(self) -> None:
        """For when tune has let the trial go on, and so is not stopping too."""
        if self.received_at is not None and time.monotonic() - self.received_at > _PATIENCE_S:
            _die()

    def _on_term(self, number: int, frame: FrameType | None) -> None:
        if self.received_at is None:
            self.received_at = time.monotonic()
