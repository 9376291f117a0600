"""Notices tracked state that changes between `report` and the top of the loop.

A checkpoint is saved inside `report`, so each resume would lose that change. This compares a save
from inside `report` with one from the top of the loop.
"""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from tune._state.manifest import fingerprint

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
