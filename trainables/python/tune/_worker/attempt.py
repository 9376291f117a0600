"""The worker's side of one attempt at a trial: what stands behind a Trial."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from tune._shared.metrics import to_json_value, to_summary
from tune._state import optim
from tune._worker.channel import encode
from tune._worker.checkpoint_notes import read_notes
from tune._worker.errors import Halted, StopsRun, describe, is_halt
from tune._worker.late_change import LateChangeWatch
from tune._worker.loop_start import LoopStart
from tune._worker.process import Worker
from tune._worker.saver import Saver, StateCallback
from tune._worker.start import Start

if TYPE_CHECKING:
    from tune._state.parts import Part

_LONGEST_RESULT = 1 << 20


def _encode_result(message: dict[str, Any]) -> bytes:
    if len(line := encode(message)) > _LONGEST_RESULT:
        raise ValueError(
            f"the result takes {len(line)} bytes, and the limit is 1 MiB. Write large data to "
            "trial.dir."
        )
    return line


class Attempt:
    def __init__(self, worker: Worker, start: Start) -> None:
        self.worker = worker
        self.start = start
        self.iteration = start.iteration
        self._name = {"trial": start.trial, "attempt": start.attempt}
        self.parts: list[Part] = []
        notes = read_notes(start.checkpoint)
        self.loop = LoopStart(start, notes, worker.generators)
        self._saver = Saver(start, notes, worker.generators, self.loop)
        #: Set for a trainable that never ends by itself, so that it is halted at a limit.
        self.is_endless = False
        #: Set if the trainable's object stays for the next trial, and with it all that it has set.
        self.keeps_object = False
        #: Whether it has reached `max_t` or `stop`, and should end without another result.
        self.is_at_limit = start.at_limit
        #: Called when none of the trainable's code has to run any more.
        self.after_last_save: Callable[[], object] = lambda: None
        self._context = optim.AttemptContext(dict(start.config), start.is_clone)
        self.loop.at_start.append(self._context.on_loop_start)
        self._summary: dict[str, Any] | None = None
        self._warnings: dict[str, str] = {}
        self._is_framework_run = False
        self._watch = LateChangeWatch(
            start, self.loop, self._saver, self.untimed, self._fail, self._release_if_known
        )
        # A checkpoint that is written, but waits to learn what the loop does after a report.
        self._held_save: Path | None = None
        self._iteration_began = time.monotonic()
        self._is_time_adjusted = False
        self._late_reports = 0
        self._is_halted = False
        self._is_over = False
        # The attempt fails with this even if the trainable catches what is raised.
        self._failure: str | None = None

    def run(self, train: Callable[[Attempt], object]) -> bool:
        """Runs `train` and tells tune how it went. Returns whether the worker can take another."""
        error, needs_restart, stops_run = None, False, False
        try:
            self.begin()
            try:
                train(self)
                if self.iteration == 0 and self.start.metric_optional and not self._is_halted:
                    self.report({})  # a state can be saved only with a result
            except SystemExit as request:
                if request.code not in (None, 0):
                    raise
            finally:
                needs_restart = self._is_halted
                self._watch.stop()
                self._is_halted |= os.getpid() == self.worker.pid and not self._release_save(True)
            if not self._is_halted:
                self.loop.restart.on_return()
                self._close()
        except BaseException as thrown:
            error = None if is_halt(thrown) else describe(thrown)
            needs_restart = isinstance(thrown, MemoryError)
            if isinstance(thrown, StopsRun):
                error, stops_run = str(thrown), True
        if os.getpid() != self.worker.pid:
            os._exit(0 if error is None else 1)  # a child that the trainable forked
        self.worker.term.end()
        needs_restart = needs_restart or self.worker.term.received_at is not None
        return self.finish(error, needs_restart, stops_run=stops_run)

    def begin(self) -> None:
        self.worker.term.begin()
        self.worker.process_group.begin(self.start)
        self.worker.generators.device = self.start.device
        self.make_current()
        self.seed_generators()

    def make_current(self) -> None:
        """The optimizer hooks then see this attempt's config. Lanes call it at each turn."""
        optim.current = self._context

    def run_as_steps(self) -> None:
        """For a class trainable, whose loop is tune's own."""
        self.is_endless = self.loop.awaits_step = True

    def run_as_framework(self, function: str) -> None:
        """For tune.lightning and the like, which decide at which results a trial can be saved."""
        if self._is_framework_run or self.has_reported:
            raise RuntimeError(
                f"a trial can call {function} only once, and before any report(). For a phase "
                "that is not to be reported, call the framework itself."
            )
        self._is_framework_run = self.loop.awaits_step = True

    def warn(self, topic: str, text: str) -> None:
        """tune shows it when the attempt is over, and only once for each topic."""
        self._warnings[topic] = text

    @property
    def has_reported(self) -> bool:
        return self.iteration > self.start.iteration

    def seed_generators(self) -> None:
        self.worker.generators.seed(self.loop.seed + self.start.rank)

    def read_iteration(self, reader: FrameType) -> int:
        """The trainable's own read, which may be where its loop begins."""
        is_training = not (self._saver.is_in_callback or self._is_halted or self._is_over)
        self.loop.restart.has_read_iteration |= is_training
        if self.loop.is_watching and is_training and os.getpid() == self.worker.pid:
            self.loop.on_read((reader.f_code.co_filename, reader.f_lineno))
            self._release_if_known()
        return self.iteration

    def read_checkpoint(self) -> Path | None:
        """Like `track`, the first read marks that the loop comes later."""
        saver = self._saver
        is_setting_up = not (self.has_reported or self._is_over or saver.is_in_callback)
        if is_setting_up and not (saver.has_read_checkpoint or saver.callbacks):
            if self._is_alone():  # in a group, only some of the ranks may read it
                self._send("tracking")
            self.loop.on_track(may_begin_here=False)
        saver.has_read_checkpoint = True
        return saver.starting_checkpoint()

    def waive_checkpoint(self) -> None:
        """The trainable may report although it has not loaded its starting checkpoint."""
        self._saver.has_read_checkpoint = True

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """Leaves the block's time out of the trial's."""
        counted = time.monotonic() - self._iteration_began
        yield
        self._iteration_began = time.monotonic() - counted
        self._is_time_adjusted = True

    def report(
        self,
        metrics: Mapping[str, Any],
        checkpoint: str | os.PathLike[str] | None = None,
        *,
        is_save_point: bool = False,
        is_last: bool = False,
    ) -> None:
        """A framework says whether it can save at this result, and whether its training ends."""
        if self._is_over:
            raise RuntimeError("report() was called on a trial that is over.")
        if self._is_halted:
            self._late_reports += 1
            if is_halt(sys.exc_info()[1]) and self._late_reports < 10:
                return  # from a `finally` on the way out
            # The trainable swallowed its stop, and would swallow another.
            self.finish(None, needs_restart=True)
            os._exit(0)
        saver = self._saver
        if self.start.checkpoint and saver.has_ignored_checkpoint:
            raise RuntimeError(
                f"the trial is to start from {self.start.checkpoint}, but the trainable "
                "reported without restoring it. Call track() first, or load trial.checkpoint."
            )
        self._watch.stop()
        message = self._result_message(metrics)
        self.loop.on_report()
        if self._held_save is not None and not self._release_save():
            self._halt()
        saver.own_checkpoint = None
        if checkpoint is not None:
            saver.accept_own_checkpoint(checkpoint, self.iteration == 0)
        if saver.saves_only_own_checkpoints or (self._is_framework_run and not is_save_point):
            message["has_checkpoint"] = checkpoint is not None
        if is_last:
            message["is_last"] = True
        if self.is_endless and not self.has_reported:
            message["endless"] = True
        line = _encode_result(message)
        self.iteration += 1
        is_checked = self.start.checkpoint and not (self.is_endless or self._is_framework_run)
        check = self._watch.first_check() if is_checked else None
        if self._is_time_adjusted:
            line = encode({**message, "seconds": time.monotonic() - self._iteration_began})
        self.worker.channel.send(line)
        if not self._await_proceed(self._holds_save if check is None else lambda _: True):
            self._halt()
        self._iteration_began, self._is_time_adjusted = time.monotonic(), False
        self.worker.term.deliver_if_overdue()
        if check is not None or self._held_save is not None:
            self._watch.start(check, self._held_save)

    def report_without_waiting(self, metrics: Mapping[str, Any], seconds: float) -> None:
        """A lane's `report`. Its worker reads the answer."""
        message = {**self._result_message(metrics), "seconds": seconds, "endless": True}
        self.worker.channel.send(_encode_result(message))
        self.iteration += 1

    def answer_save(self, order: Mapping[str, Any]) -> bool:
        """For a lane. If it returns False, the attempt has failed."""
        self.make_current()
        if is_saved := self._try_to_save(Path(order["dir"])):
            self._send("saved")
        return is_saved

    def take_returned(self, returned: Mapping[str, Any]) -> None:
        """What its function returned: its summary, or its one result if it has reported none."""
        if self.iteration == 0:
            self.report(returned)
        else:
            self._summary = to_summary(returned, _LONGEST_RESULT // 2)

    def track(self, name: str, save: StateCallback, load: StateCallback) -> None:
        if self.has_reported or self._is_over:
            raise RuntimeError(
                "track() must be called before the first report(), or nothing could restore it."
            )
        self._saver.track(name, save, load)
        if len(self._saver.callbacks) == 1:
            self._send("tracking")

    def _result_message(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Raises an error if the training behind this result cannot be trusted."""
        if not isinstance(metrics, (dict, Mapping)):
            raise TypeError(
                f'a result is a dict, such as {{"loss": 0.1}}, not a {type(metrics).__name__}.'
            )
        message = {"type": "report", **self._name, "metrics": to_json_value(metrics)}
        if not self.has_reported:
            self.worker.clean.variables.check()
        self._context.on_report()
        return message

    def _close(self) -> None:
        """Gives tune a last chance to save a function that is returning."""
        has_summary, has_own_checkpoints = (
            self._summary is not None,
            self._saver.has_own_checkpoints,
        )
        if self._saver.callbacks and (self.has_reported or (has_summary and self._is_alone())):
            # A framework may have trained on since its last result, or gone back to its best. And
            # the files that a trainable has passed to `report` are no longer at hand.
            self._send(
                "closing",
                has_summary=has_summary and not has_own_checkpoints,
                past_result=self._is_framework_run or has_own_checkpoints,
            )
            self._await_proceed()

    def _is_alone(self) -> bool:
        return self.start.world_size == 1

    def _send(self, kind: str, **fields: object) -> None:
        self.worker.channel.send(encode({"type": kind, **self._name, **fields}))

    def _halt(self) -> NoReturn:
        self._is_halted = True
        raise Halted

    def _fail(self, failure: str) -> NoReturn:
        self._failure = failure
        self._halt()

    def _await_proceed(self, holds_save: Callable[[bool], bool] = lambda _: False) -> bool:
        while True:
            order = self.worker.channel.receive()
            if order is None:
                os._exit(1)  # tune is gone, and no result can be kept
            if order["trial"] != self._name["trial"] or order["attempt"] != self._name["attempt"]:
                continue
            if order["type"] != "save":
                self.is_at_limit |= "at_limit" in order
                return bool(order["type"] == "proceed")
            folder = Path(order["dir"])
            if not self._try_to_save(folder):
                return False
            # The ranks of a group might not all hold a save, and would then block each other.
            if holds_save(order.get("pausing", False)) and self._is_alone():
                self._held_save = folder
                return True
            self._send("saved")

    def _try_to_save(self, folder: Path) -> bool:
        try:
            self._saver.save(folder)
        except BaseException as thrown:
            self._failure = f"saving a checkpoint failed: {describe(thrown)}"
            return False
        return True

    def _holds_save(self, is_pausing: bool) -> bool:
        """A pause waits for the top of the loop, so that a function in its last round can end."""
        return self.loop.is_undecided or (is_pausing and self._watch.is_possible)

    def _release_save(self, is_last: bool = False) -> bool:
        """Completes a save that was held, if there is one. Returns whether the trial goes on."""
        folder, self._held_save = self._held_save, None
        if folder is None or self._failure is not None:
            return True
        with self.untimed():
            self._saver.save_notes(folder)
            self._send("saved", is_last=is_last)
            return self._await_proceed()

    def _release_if_known(self) -> None:
        if not (self._watch.is_active or self.loop.is_undecided) and not self._release_save():
            self._halt()

    def finish(
        self, error: str | None, needs_restart: bool, is_last_lane: bool = True, **fields: object
    ) -> bool:
        """Only a worker's last lane cleans the process up, and measures its memory."""
        self._is_over = True
        self._saver.close()
        self.loop.forget_tracked()
        self.parts.clear()
        self.after_last_save()
        error = self._failure or error
        if not self.keeps_object:
            self._context.forget_optimizers()
        if self.loop.restart.warning is not None:
            self.warn("loop_starts_over", self.loop.restart.warning)
        host = device = port = None
        if is_last_lane:
            needs_restart |= not self.worker.end_attempt(error is not None, self.keeps_object)
            try:
                # After an error the others may be stuck, and the whole group is replaced anyway.
                port = self.worker.process_group.end() if error is None else None
                host, device = self.worker.memory.held()
            except Exception:
                needs_restart = True  # a device that has failed cannot even be asked
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._send(
            "finished",
            error=error,
            spoilt=needs_restart,
            host_bytes=host,
            device_bytes=device,
            master_port=port,
            summary=self._summary,
            warnings=self._warnings or None,
            **fields,
        )
        return not needs_restart
