"""Notices tracked state that changes between `report` and the top of the loop.

A checkpoint is saved inside `report`, so each resume would lose that change. This compares two
saves in a scratch folder, and finds the top of the loop by tracing the frames that called `report`
until one of them jumps back.
"""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from tune._manifest import fingerprint


class LateChangeWatch:
    """Make it inside `report`."""

    def __init__(self, scratch: Path, save: Callable[[Path], object]) -> None:
        self._scratch, self._save = scratch, save
        self._looks = 0
        self._before = self._look()
        # Where each traced frame was during the report.
        self._places: dict[FrameType, int] = {}

    def start(self, on_top: Callable[[], None]) -> None:
        """Call it when `report` is about to return."""

        def trace(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line" and frame.f_lasti <= self._places.get(frame, -1):
                on_top()
            return trace if self._places else None

        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if os.path.dirname(frame.f_code.co_filename) != os.path.dirname(__file__):
                self._places[frame] = frame.f_lasti
                frame.f_trace = trace
            frame = frame.f_back
        sys.settrace(lambda *_: None)

    def stop(self) -> None:
        if self._places:
            sys.settrace(None)
        while self._places:
            self._places.popitem()[0].f_trace = None

    def find_change(self) -> str | None:
        """The error, if the state has changed."""
        after = self._look()
        if after == self._before:
            return None
        # A file that holds the time differs anyway. In a zip file, that counts in steps of 2 s.
        time.sleep(2.1)
        again = self._look()
        for name, print_ in after.items():
            if print_ != self._before.get(name) and print_ == again.get(name):
                return (
                    f"the tracked state in {name} changes between report() and the top of the "
                    "loop. Checkpoints are saved inside report(), so each resume loses that "
                    "change. Call report() last in the loop's body."
                )
        return None

    def _look(self) -> dict[str, object]:
        self._looks += 1
        folder = Path(f"{self._scratch}_{self._looks}")
        try:
            self._save(folder)
            files = filter(Path.is_file, sorted(folder.rglob("*")))
            return {str(file.relative_to(folder)): fingerprint(file) for file in files}
        finally:
            shutil.rmtree(folder, ignore_errors=True)
