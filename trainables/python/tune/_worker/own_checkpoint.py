"""The files that a trainable passes to `report`. brought_checkpoint.cpp does the same for C++."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import stat
from pathlib import Path
from typing import BinaryIO

from tune._worker.errors import StopsRun

_FICLONE = 0x40049409
_OURS = (".tune-", ".rank_")


def check(path: Path, trial_dir: Path) -> None:
    start = f'report() got the checkpoint "{path}", which'
    if path.is_file():
        return
    if not path.is_dir():
        raise FileNotFoundError(f"{start} does not exist. Save it first.")
    if trial_dir.resolve().is_relative_to(path.resolve()):
        raise ValueError(f"{start} holds tune's own files too. Save into a folder of its own.")
    if not os.listdir(path):
        raise ValueError(f"{start} is empty. Save into it first.")


class PathLocks:
    """Notices trials that run side by side and save to one path, as they do with "model.pt" in the
    working directory. An attempt locks a byte of one file for each of its paths."""

    def __init__(self, trial_dir: Path) -> None:
        self._trial_dir = trial_dir
        self._file: BinaryIO | None = None

    def add(self, path: Path) -> None:
        path = path.resolve()
        if path.is_relative_to(self._trial_dir.resolve()):
            return
        if self._file is None:
            self._trial_dir.parent.mkdir(parents=True, exist_ok=True)
            self._file = (self._trial_dir.parent / ".tune-claims").open("ab")
        place = int.from_bytes(hashlib.sha256(bytes(path)).digest()[:7], "big")
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
        except (BlockingIOError, PermissionError):
            raise StopsRun(
                f"two running trials save to {path}, so one's checkpoint may hold the other's "
                "weights. Save under trial.dir, and begin anew in another directory."
            ) from None

    def release(self) -> None:
        if self._file is not None:
            self._file.close()


def copy_into(path: Path, folder: Path) -> None:
    """Copies a file, or what a folder holds. Links that lead outside it are followed."""
    folder.mkdir(parents=True, exist_ok=True)
    names = set(os.listdir(path) if path.is_dir() else [path.name])
    for name in sorted(names.intersection(os.listdir(folder))):
        if not name.startswith(_OURS):
            raise FileExistsError(f'"{name}" is both in the checkpoint and in the tracked state.')
    if path.is_dir():
        _copy_folder(path.resolve(), folder, path.resolve())
    else:
        _copy_file(path, folder / path.name)


def _copy_folder(source: Path, target: Path, root: Path) -> None:
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if source == root and entry.name.startswith(_OURS):
            continue
        ends = (entry.resolve(), source.resolve()) if entry.is_symlink() else ()
        if ends and all(each.is_relative_to(root) for each in ends):
            (target / entry.name).symlink_to(os.path.relpath(*ends))
        elif entry.is_dir():
            _copy_folder(entry, target / entry.name, root)
            _copy_time(entry, target / entry.name)
        elif entry.is_file():
            _copy_file(entry, target / entry.name)


def _copy_file(source: Path, target: Path) -> None:
    """Btrfs, XFS and ZFS share the blocks. A hard link would change with the user's next save."""
    try:
        with source.open("rb") as original, target.open("wb") as clone:
            fcntl.ioctl(clone, _FICLONE, original.fileno())
    except OSError:
        shutil.copyfile(source, target)
    target.chmod(stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)
    _copy_time(source, target)


def _copy_time(source: Path, target: Path) -> None:
    """Code often resumes from the newest file in a folder."""
    status = source.stat()
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
