"""The worker's side of one attempt at a trial: what stands behind a Trial."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tune._channel import Channel, encode
from tune._generators import Generators
from tune._imports import Imports
from tune._memory import Memory
from tune._metrics import plain
from tune._process_group import ProcessGroup
from tune._state import Part, folder_for
from tune._term import DeferredTerm

StateCallback = Callable[[Path], object]

_GENERATORS = ".tune-generators.json"
_LONGEST_RESULT = 1 << 20
_LONGEST_ERROR = 60_000


class Halted(BaseException):
    """Unwinds a trainable. It is no Exception, so that ordinary handlers let it pass."""


class Worker:
    """What a process keeps from trial to trial."""

    def __init__(self) -> None:
        self.channel = Channel()
        imports = Imports()
        self.generators = Generators(imports)
        self.memory = Memory(self.generators)
        self.term = DeferredTerm()
        self.process_group = ProcessGroup(imports)
        self.pid = os.getpid()


def describe(error: BaseException) -> str:
    """The cause in one line, and then the traceback from where the user's code begins."""
    frames = error.__traceback__
    ours = (os.path.dirname(__file__), os.path.dirname(importlib.__file__), "<frozen importlib")
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    try:
        cause = f"{type(error).__name__}: {error}"
    except Exception:
        cause = type(error).__name__
    story = "".join(traceback.format_exception(type(error), error, frames))
    has_more = frames is not None or isinstance(error, SyntaxError)
    return cause[:_LONGEST_ERROR] + (f"\n{story[-_LONGEST_ERROR:].rstrip()}" if has_more else "")


class Attempt:
    def __init__(self, worker: Worker, start: dict[str, Any]) -> None:
        self.worker = worker
        self.start = start
        self.iteration: int = start["iteration"]
        self._name = {"trial": start["trial"], "attempt": start["attempt"]}
        self.parts: list[Part] = []
        self._savers: dict[str, StateCallback] = {}
        self._late_reports = 0
        self._is_halted = False
        self._is_over = False
        # tune awaits the answer to a save, so the attempt fails even if this is caught.
        self._failed_save: str | None = None

    def run(self, train: Callable[[Attempt], object]) -> bool:
        """Runs `train` and tells tune how it went. Returns whether the worker can take another."""
        self.worker.term.begin()
        self.worker.process_group.begin(self.start)
        error, is_spoilt = None, False
        try:
            self.seed_generators()
            try:
                train(self)
            except SystemExit as request:
                if request.code not in (None, 0):
                    raise
            is_spoilt = self._is_halted
            if self._savers and self._has_reported() and not self._is_halted:
                self._send("closing")
                self._await_proceed()
        except Halted:
            pass
        except BaseException as thrown:
            error, is_spoilt = describe(thrown), isinstance(thrown, MemoryError)
        if os.getpid() != self.worker.pid:
            os._exit(0 if error is None else 1)  # a child that the trainable forked
        self.worker.term.end()
        is_spoilt = is_spoilt or self.worker.term.received_at is not None
        self._finish(error, is_spoilt)
        return not is_spoilt

    def seed_generators(self) -> None:
        self.worker.generators.seed(self.start["seed"] + self.start.get("rank", 0))

    def report(self, metrics: Mapping[str, Any]) -> None:
        if self._is_over:
            raise RuntimeError("report() was called on a trial that is over.")
        if self._is_halted:
            self._late_reports += 1
            if isinstance(sys.exc_info()[1], Halted) and self._late_reports < 10:
                return  # from a `finally` on the way out
            # The trainable swallowed its stop, and would swallow another.
            self._finish(None, is_spoilt=True)
            os._exit(0)
        if self.start.get("checkpoint") and not self._savers:
            raise RuntimeError(
                f"the trial is to start from {self.start['checkpoint']}, but the trainable "
                "reported without restoring it. Call track() first."
            )
        if not isinstance(metrics, Mapping):
            raise TypeError(
                f'a result is a dict, such as {{"loss": 0.1}}, not a {type(metrics).__name__}.'
            )
        line = encode({"type": "report", **self._name, "metrics": plain(metrics)})
        if len(line) > _LONGEST_RESULT:
            raise ValueError(
                f"the result takes {len(line)} bytes, and the limit is 1 MiB. Write large data to "
                "trial.dir."
            )
        self.worker.channel.send(line)
        self.iteration += 1
        if not self._await_proceed():
            self._is_halted = True
            raise Halted
        self.worker.term.deliver_if_overdue()

    def track(self, name: str, save: StateCallback, load: StateCallback) -> None:
        if self._has_reported() or self._is_over:
            raise RuntimeError(
                "track() must be called before the first report(), or nothing could restore it."
            )
        if name in self._savers:
            raise ValueError(
                f'"{name}" is tracked twice.'
                if name
                else "track() takes only one pair of callbacks."
            )
        if self.start.get("checkpoint"):
            checkpoint = Path(self.start["checkpoint"])
            if not folder_for(checkpoint, name).is_dir():
                raise FileNotFoundError(f'{checkpoint} holds no state named "{name}".')
            load(folder_for(checkpoint, name))
            if self.start["reason"] == "resumed":
                self.worker.generators.load(json.loads((checkpoint / _GENERATORS).read_bytes()))
        if not self._savers:
            self._send("tracking")
        self._savers[name] = save

    def _has_reported(self) -> bool:
        return bool(self.iteration > self.start["iteration"])

    def _send(self, kind: str, **fields: object) -> None:
        self.worker.channel.send(encode({"type": kind, **self._name, **fields}))

    def _await_proceed(self) -> bool:
        while True:
            order = self.worker.channel.receive()
            if order is None:
                os._exit(1)  # tune is gone, and no result can be kept
            if order["trial"] != self._name["trial"] or order["attempt"] != self._name["attempt"]:
                continue
            if order["type"] != "save":
                return bool(order["type"] == "proceed")
            try:
                self._save(Path(order["dir"]))
            except BaseException as thrown:
                self._failed_save = f"saving a checkpoint failed: {describe(thrown)}"
                return False
            self._send("saved")

    def _save(self, checkpoint: Path) -> None:
        # Whether a save happens can depend on timing, so it must leave the generators as they were.
        with self.worker.generators.untouched() as generators:
            checkpoint.mkdir(parents=True, exist_ok=True)
            (checkpoint / _GENERATORS).write_text(json.dumps(generators))
            for name, save in self._savers.items():
                folder_for(checkpoint, name).mkdir(exist_ok=True)
                save(folder_for(checkpoint, name))

    def _finish(self, error: str | None, is_spoilt: bool) -> None:
        self._is_over = True
        self._savers.clear()
        self.parts.clear()
        host = device = port = None
        try:
            # After an error the others may be stuck, and the whole group is replaced anyway.
            port = self.worker.process_group.end() if error is None else None
            host, device = self.worker.memory.held()
        except Exception:
            is_spoilt = True  # a device that has failed cannot even be asked
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._send(
            "finished",
            error=self._failed_save or error,
            spoilt=is_spoilt,
            host_bytes=host,
            device_bytes=device,
            master_port=port,
        )
