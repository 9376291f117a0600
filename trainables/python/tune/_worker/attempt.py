"""The worker's side of one attempt at a trial: what stands behind a Trial."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from tune._state import optim
from tune._worker.channel import encode
from tune._worker.halted import Halted, StopsRun, is_halt
from tune._worker.late_change import LateChangeCheck
from tune._worker.loop_start import LoopStart
from tune._worker.metrics import plain, plain_summary
from tune._worker.process import Worker
from tune._worker.saver import Saver, StateCallback, folder_for
from tune._worker.training_loop import TopWatch

if TYPE_CHECKING:
    from tune._state.parts import Part

_LONGEST_RESULT = 1 << 20
_LONGEST_ERROR = 60_000


def describe(error: BaseException) -> str:
    """The cause in one line, and then the traceback from where the user's code begins."""
    frames = error.__traceback__
    package = os.path.dirname(os.path.dirname(__file__))
    ours = (package, os.path.dirname(importlib.__file__), "<frozen importlib")
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    try:
        cause = f"{type(error).__name__}: {error}"
    except Exception:
        cause = type(error).__name__
    story = "".join(traceback.format_exception(type(error), error, frames))
    has_more = frames is not None or isinstance(error, SyntaxError)
    return cause[:_LONGEST_ERROR] + (f"\n{story[-_LONGEST_ERROR:].rstrip()}" if has_more else "")


def _encode_result(message: dict[str, Any]) -> bytes:
    if len(line := encode(message)) > _LONGEST_RESULT:
        raise ValueError(
            f"the result takes {len(line)} bytes, and the limit is 1 MiB. Write large data to "
            "trial.dir."
        )
    return line


class Attempt:
    def __init__(self, worker: Worker, start: dict[str, Any]) -> None:
        self.worker = worker
        self.start = start
        self.iteration: int = start["iteration"]
        self._name = {"trial": start["trial"], "attempt": start["attempt"]}
        self.parts: list[Part] = []
        self.loop = LoopStart(start, worker.generators)
        self._saver = Saver(start, worker.generators, self.loop)
        #: Set for a trainable that never ends by itself, so that it is halted at a limit.
        self.is_endless = False
        #: Set if the trainable's object stays for the next trial, and with it all that it has set.
        self.keeps_object = False
        #: Set while tune.lightning or the like decides which results can be saved, and after that.
        self.is_framework_run = False
        #: Whether it has reached `max_t` or `stop`, and should end without another result.
        self.is_at_limit: bool = start.get("at_limit", False)
        #: The fields that it adds to its last message.
        self.farewell: dict[str, object] = {}
        #: Called when none of the trainable's code has to run any more.
        self.after_last_save: Callable[[], object] = lambda: None
        self._occasion = optim.Occasion(dict(start["config"]), start["reason"] == "cloned")
        self.loop.at_start.append(self._occasion.on_loop_start)
        self._summary: dict[str, Any] | None = None
        self._watch: TopWatch | None = None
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
        error, needs_restart = None, False
        try:
            self.begin()
            try:
                train(self)
                if self.iteration == 0 and "metric_optional" in self.start and not self._is_halted:
                    self.report({})  # a state can be saved only with a result
            except SystemExit as request:
                if request.code not in (None, 0):
                    raise
            finally:
                needs_restart = self._is_halted
                self._stop_watching()
                self._is_halted |= os.getpid() == self.worker.pid and not self._release_save(True)
            if not self._is_halted:
                self.loop.restart.on_return()
                self._close()
        except BaseException as thrown:
            error = None if is_halt(thrown) else describe(thrown)
            needs_restart = isinstance(thrown, MemoryError)
            if isinstance(thrown, StopsRun):
                error, self.farewell["stops_run"] = str(thrown), True
        if os.getpid() != self.worker.pid:
            os._exit(0 if error is None else 1)  # a child that the trainable forked
        self.worker.term.end()
        needs_restart = needs_restart or self.worker.term.received_at is not None
        return self.finish(error, needs_restart)

    def begin(self) -> None:
        self.worker.term.begin()
        self.worker.process_group.begin(self.start)
        self.worker.generators.device = self.start["device"]
        self.enter()
        self.seed_generators()

    def enter(self) -> None:
        """Tells optimizers whose they are. Among lanes, that changes all the time."""
        optim.current = self._occasion

    def seed_generators(self) -> None:
        self.worker.generators.seed(self.loop.seed + self.start.get("rank", 0))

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
        is_setting_up = not (self._has_reported() or self._is_over or saver.is_in_callback)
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
        """The last two are for a framework run: whether it can be saved here, and ends here."""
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
        if self.start.get("checkpoint") and saver.has_ignored_checkpoint:
            raise RuntimeError(
                f"the trial is to start from {self.start['checkpoint']}, but the trainable "
                "reported without restoring it. Call track() first, or load trial.checkpoint."
            )
        if not isinstance(metrics, (dict, Mapping)):
            raise TypeError(
                f'a result is a dict, such as {{"loss": 0.1}}, not a {type(metrics).__name__}.'
            )
        message = {"type": "report", **self._name, "metrics": plain(metrics)}
        if self._watch is not None:
            self._stop_watching()
        if not self._has_reported():
            self.worker.clean.variables.check()
        self._occasion.on_report()
        self.loop.on_report()
        if self._held_save is not None and not self._release_save():
            self._halt()
        saver.brought = None
        if checkpoint is not None:
            saver.bring(checkpoint, self.iteration == 0)
        if saver.needs_brought or (self.is_framework_run and not is_save_point):
            message["has_checkpoint"] = checkpoint is not None
        if is_last:
            message["is_last"] = True
        if self.is_endless and not self._has_reported():
            message["endless"] = True
        line = _encode_result(message)
        self.iteration += 1
        check = self._first_check() if "checkpoint" in self.start else None
        if self._is_time_adjusted:
            line = encode({**message, "seconds": time.monotonic() - self._iteration_began})
        self.worker.channel.send(line)
        if not self._await_proceed(self._holds_save if check is None else lambda _: True):
            self._halt()
        self._iteration_began, self._is_time_adjusted = time.monotonic(), False
        self.worker.term.deliver_if_overdue()
        if check is None and self._held_save is not None and self._can_watch():
            check = self._make_check(self._held_save)
        if check is not None:
            self.worker.has_checked |= bool(self.start.get("checkpoint"))
            self._watch = TopWatch(lambda: self._on_loop_top(check), self._on_loop_body)

    def post(self, metrics: Mapping[str, Any], seconds: float) -> None:
        """A lane's `report`, which does not wait for the answer."""
        message = {"type": "report", **self._name, "metrics": plain(metrics)}
        self.worker.channel.send(_encode_result({**message, "seconds": seconds, "endless": True}))
        self.iteration += 1
        self._occasion.on_report()

    def answer_save(self, order: Mapping[str, Any]) -> bool:
        """For a lane. If it returns False, the attempt has failed."""
        self.enter()
        if is_saved := self._try_to_save(Path(order["dir"])):
            self._send("saved")
        return is_saved

    def take_returned(self, returned: Mapping[str, Any]) -> None:
        """What its function returned: its summary, or its one result if it has reported none."""
        if self.iteration == 0:
            self.report(returned)
        else:
            self._summary = plain_summary(returned, _LONGEST_RESULT // 2)

    def track(self, name: str, save: StateCallback, load: StateCallback) -> None:
        if self._has_reported() or self._is_over:
            raise RuntimeError(
                "track() must be called before the first report(), or nothing could restore it."
            )
        self._saver.track(name, save, load)
        if len(self._saver.callbacks) == 1:
            self._send("tracking")

    def _has_reported(self) -> bool:
        return bool(self.iteration > self.start["iteration"])

    def _close(self) -> None:
        """Gives tune a last chance to save a function that is returning."""
        has_summary, has_brought = self._summary is not None, self._saver.has_brought
        if self._saver.callbacks and (self._has_reported() or (has_summary and self._is_alone())):
            # A framework may have trained on since its last result, or gone back to its best. And
            # the files that a trainable has brought are no longer at hand.
            self._send(
                "closing",
                has_summary=has_summary and not has_brought,
                past_result=self.is_framework_run or has_brought,
            )
            self._await_proceed()

    def _is_alone(self) -> bool:
        return bool(self.start.get("world_size", 1) == 1)

    def _send(self, kind: str, **fields: object) -> None:
        self.worker.channel.send(encode({"type": kind, **self._name, **fields}))

    def _halt(self) -> NoReturn:
        self._is_halted = True
        raise Halted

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
        return self.loop.is_undecided or (is_pausing and self._can_watch())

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
        if self._watch is None and not self.loop.is_undecided and not self._release_save():
            self._halt()

    def _can_watch(self) -> bool:
        """A debugger's trace stays."""
        return self.loop.is_found and sys.gettrace() is None

    def _first_check(self) -> LateChangeCheck | None:
        """Outside pauses, nothing is lost until a trial starts from a checkpoint."""
        is_due = self.start.get("checkpoint") and not (self.worker.has_checked or self.is_endless)
        can_check = self._saver.callbacks and not self.is_framework_run and sys.gettrace() is None
        return self._make_check(None) if is_due and can_check else None

    def _make_check(self, saved: Path | None) -> LateChangeCheck:
        # A framework's own checkpoint, which callbacks save, knows its place within the epoch.
        named = [folder_for(Path(), name).name for name in self._saver.callbacks if name]
        folders = named if self.loop.is_a_frameworks else None
        scratch = Path(self.start["dir"], f".saving_check_{self.start.get('rank', 0)}")
        with self.untimed():
            return LateChangeCheck(scratch, self._saver.save_state, saved, folders)

    def _on_loop_top(self, check: LateChangeCheck) -> None:
        if self._watch is not None and self._watch.has_run_code:
            with self.untimed():
                self._failure = check.find_change()
        if self._failure is not None:
            self.worker.has_checked = False
            self._halt()

    def _on_loop_body(self) -> None:
        self._watch = None
        self._release_if_known()

    def _stop_watching(self) -> None:
        if self._watch is not None:
            self._watch.stop()
            self._watch = None

    def finish(self, error: str | None, needs_restart: bool, is_last_lane: bool = True) -> bool:
        """Only a worker's last lane cleans the process up, and measures its memory."""
        self._is_over = True
        self._saver.close()
        self.loop.forget_tracked()
        self.parts.clear()
        self.after_last_save()
        error = self._failure or error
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
            **{"warning": self.loop.restart.warning, **self.farewell},
        )
        return not needs_restart
