"""The files that a trainable passes to `report`. brought_checkpoint.cpp does the same for C++."""

from __future__ import annotations

import fcntl
import os
import shutil
import stat
from pathlib import Path

_FICLONE = 0x40049409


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


def copy_into(path: Path, folder: Path) -> None:
    """Copies a file, or what a folder holds. Links that lead outside it are followed."""
    folder.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        _copy_folder(path.resolve(), folder, path.resolve())
    else:
        _copy_file(path, folder / path.name)


def _copy_folder(source: Path, target: Path, root: Path) -> None:
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if source == root and entry.name.startswith((".tune-", ".rank_")):
            continue
        ends = (entry.resolve(), source.resolve()) if entry.is_symlink() else ()
        if ends and all(each.is_relative_to(root) for each in ends):
            (target / entry.name).symlink_to(os.path.relpath(*ends))
        elif entry.is_dir():
            _copy_folder(entry, target / entry.name, root)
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
