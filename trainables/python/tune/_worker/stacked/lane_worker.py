"""A worker under `trials_per_worker`: it holds a lane for each of several attempts."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tune._worker.attempt import Attempt
from tune._worker.errors import StopsRun, describe
from tune._worker.process import Worker
from tune._worker.start import Start

if TYPE_CHECKING:
    from tune._worker.stacked.lane import Lane
    from tune._worker.stacked.runner import StackedRunner


class LaneWorker:
    def __init__(self, worker: Worker, runner_for: Callable[[Attempt], StackedRunner]) -> None:
        self._worker, self._runner_for = worker, runner_for
        self._lanes: dict[tuple[int, int], Lane] = {}

    def handle_order(self, order: dict[str, Any]) -> None:
        name, kind = (order["trial"], order["attempt"]), order["type"]
        if kind == "start":
            self._start(Attempt(self._worker, Start.from_order(order)))
        elif kind == "step":
            self._step()
        elif kind == "proceed":
            self._worker.term.deliver_if_overdue()
        elif name in self._lanes:
            attempt = self._lanes[name].attempt
            if kind == "halt" or not attempt.answer_save(order):
                self._finish(attempt, None)

    def _start(self, attempt: Attempt) -> None:
        try:
            attempt.begin()
            self._runner = self._runner_for(attempt)
            self._lanes[attempt.start.key] = self._runner.set_up(attempt)
        except (Exception, SystemExit) as error:
            self._finish(attempt, error)

    def _step(self) -> None:
        if not self._lanes:
            return
        began = time.monotonic()
        results: list[tuple[Attempt, dict[str, Any]]] = []
        for lanes in self._runner.group(list(self._lanes.values())):
            attempts = [lane.attempt for lane in lanes]
            try:
                results += zip(attempts, self._runner.step(lanes))
            except (Exception, SystemExit) as error:
                for attempt in attempts:
                    self._finish(attempt, error, lanes=len(attempts))
        seconds = time.monotonic() - began
        for attempt, metrics in results:
            try:
                attempt.report_without_waiting(metrics, seconds)
            except Exception as error:
                self._finish(attempt, error)

    def _finish(self, attempt: Attempt, error: BaseException | None, **fields: object) -> None:
        if attempt.start.key in self._lanes:
            self._runner.forget(self._lanes.pop(attempt.start.key))
        if not self._lanes:
            self._worker.term.end()
        needs_restart = isinstance(error, MemoryError) or self._worker.term.received_at is not None
        cause = None if error is None else describe(error)
        if isinstance(error, StopsRun):
            cause, fields["stops_run"] = str(error), True
        attempt.finish(cause, needs_restart, not self._lanes, **fields)
