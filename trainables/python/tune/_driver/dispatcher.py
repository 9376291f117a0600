"""Runs the user's stoppers and callbacks, so that a slow one delays only its own trial."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable

Job = Callable[[], object]

_SLOW_S = 0.1
_POLL_S = 0.02
_TICK_S = 0.25


class Dispatcher:
    """Jobs run one at a time on the thread that calls `run`, as code that holds state expects.

    Only while every running job is slow does the next one start, on a thread of its own. Jobs with
    one key always keep their order, and never overlap.
    """

    def __init__(self, tick: Job) -> None:
        self._tick = tick
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Hashable, Job]] = deque()
        # When the running job of each key began.
        self._running: dict[Hashable, float] = {}
        self._is_main_busy = False
        self._has_idle_helper = False
        self._sources = 0

    def feed_from(self, source: Job) -> None:
        """Runs `source`, which posts jobs, on a thread. Call it before `run`."""

        def feed() -> None:
            try:
                source()
            finally:
                with self._changed:
                    self._sources -= 1
                    self._changed.notify_all()

        with self._changed:
            self._sources += 1
        threading.Thread(target=feed, daemon=True).start()

    def post(self, key: Hashable, job: Job) -> None:
        with self._changed:
            self._waiting.append((key, job))
            self._changed.notify_all()

    def run(self) -> None:
        """Returns when the sources and their jobs have ended. It may be called again."""
        is_over = threading.Event()
        threading.Thread(target=self._watch, args=(is_over,), daemon=True).start()
        try:
            while entry := self._next_for_main():
                self._perform(*entry)
                self._is_main_busy = False
        finally:
            self._is_main_busy = False
            is_over.set()

    def forget_running(self) -> None:
        with self._changed:
            self._running.clear()

    def _next_for_main(self) -> tuple[Hashable, Job] | None:
        with self._changed:
            while not (entry := self._take()):
                if not (self._sources or self._waiting or self._running):
                    return None
                if not self._changed.wait(_POLL_S if self._waiting else _TICK_S):
                    self._waiting += [] if self._waiting else [("tick", self._tick)]
            self._is_main_busy = True
            return entry

    def _ready(self) -> tuple[Hashable, Job] | None:
        if any(time.monotonic() - began < _SLOW_S for began in self._running.values()):
            return None
        return next((entry for entry in self._waiting if entry[0] not in self._running), None)

    def _take(self) -> tuple[Hashable, Job] | None:
        if entry := self._ready():
            self._waiting.remove(entry)
            self._running[entry[0]] = time.monotonic()
        return entry

    def _perform(self, key: Hashable, job: Job) -> None:
        try:
            job()
        finally:
            with self._changed:
                self._running.pop(key, None)
                self._changed.notify_all()

    def _watch(self, is_over: threading.Event) -> None:
        while not is_over.wait(_POLL_S):
            with self._changed:
                if self._is_main_busy and not self._has_idle_helper and self._ready():
                    self._has_idle_helper = True
                    threading.Thread(target=self._help, daemon=True).start()

    def _help(self) -> None:
        while True:
            with self._changed:
                self._has_idle_helper = True
                entry = None
                while self._is_main_busy and not (entry := self._take()):
                    self._changed.wait(_POLL_S)
                self._has_idle_helper = False
            if entry is None:
                return
            self._perform(*entry)
