"""Notices tracked state that changes between `report` and the top of the loop.

A checkpoint is saved inside `report`, so each resume would lose that change. This compares a save
from inside `report` with one from the top of the loop.
"""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from tune._state.manifest import fingerprint
from tune._worker.loop_start import LoopStart
from tune._worker.saver import Saver, folder_for
from tune._worker.start import Start
from tune._worker.training_loop import TopWatch

# Those that differ from save to save, as this process has seen.
_unsteady_files: set[str] = set()


def _fingerprints(folder: Path) -> dict[str, object]:
    files = filter(Path.is_file, sorted(folder.rglob("*")))
    return {str(file.relative_to(folder)): fingerprint(file) for file in files}


class LateChangeCheck:
    """Make it inside `report`. `saved` is that result's checkpoint, if it has one. `folders` are
    the ones in it to compare, or None for all."""

    def __init__(
        self,
        scratch: Path,
        save: Callable[[Path], object],
        saved: Path | None,
        folders: list[str] | None,
    ) -> None:
        self._folders = folders
        self._scratch, self._save = scratch, save
        self._looks = 0
        self._before = saved or self._look()

    def find_change(self) -> str | None:
        """The error, if the state has changed."""
        before = _fingerprints(self._before) if isinstance(self._before, Path) else self._before
        after = self._look()
        changed = [name for name in after if after[name] != before.get(name)]
        if self._folders is not None:
            changed = [name for name in changed if Path(name).parts[0] in self._folders]
        if not changed:
            return None
        # A file that holds the time differs anyway. In a zip file, that counts in steps of 2 s.
        if not _unsteady_files.issuperset(changed):
            time.sleep(2.1)
            again = self._look()
            _unsteady_files.update(name for name in changed if after[name] != again.get(name))
        for name in changed:
            if name not in _unsteady_files:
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
            return _fingerprints(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class LateChangeWatch:
    """Runs one attempt's checks. Each pause is checked, since its checkpoint is there to compare
    with. A check costs two saves otherwise, so a worker makes only one: in its first trial that
    starts from a checkpoint."""

    _has_checked = False

    def __init__(
        self,
        start: Start,
        loop: LoopStart,
        saver: Saver,
        untimed: Callable[[], AbstractContextManager[None]],
        on_change: Callable[[str], object],
        on_loop_body: Callable[[], object],
    ) -> None:
        self._start, self._loop, self._saver, self._untimed = start, loop, saver, untimed
        self._on_change, self._on_loop_body = on_change, on_loop_body
        self._top: TopWatch | None = None

    @property
    def is_possible(self) -> bool:
        """False under a debugger too, whose `sys.settrace` hook must not be replaced."""
        return self._loop.is_found and sys.gettrace() is None

    @property
    def is_active(self) -> bool:
        return self._top is not None

    def first_check(self) -> LateChangeCheck | None:
        """Call it inside `report`, before the result is sent. None if no such check is due."""
        is_due = self._saver.callbacks and not self._has_checked and sys.gettrace() is None
        return self._make_check(None) if is_due else None

    def start(self, check: LateChangeCheck | None, saved: Path | None) -> None:
        """Call it as `report` returns, with the first check or the result's checkpoint."""
        if check is None and not self.is_possible:
            return
        due = check or self._make_check(saved)
        LateChangeWatch._has_checked |= bool(self._start.checkpoint)
        self._top = TopWatch(lambda: self._at_top(due), self._in_body)

    def stop(self) -> None:
        if self._top is not None:
            self._top.stop()
            self._top = None

    def _make_check(self, saved: Path | None) -> LateChangeCheck:
        # A framework's own checkpoint, which callbacks save, knows its place within the epoch.
        named = [folder_for(Path(), name).name for name in self._saver.callbacks if name]
        folders = named if self._loop.is_in_library else None
        scratch = Path(self._start.dir, f".saving_check_{self._start.rank}")
        with self._untimed():
            return LateChangeCheck(scratch, self._saver.save_state, saved, folders)

    def _at_top(self, check: LateChangeCheck) -> None:
        if self._top is None or not self._top.has_run_code:
            return
        with self._untimed():
            error = check.find_change()
        if error is not None:
            LateChangeWatch._has_checked = False
            self._on_change(error)

    def _in_body(self) -> None:
        self._top = None
        self._on_loop_body()
