"""Where a run from Python goes."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

_RESULTS = Path("tune_results")


@contextlib.contextmanager
def directory_for(
    dir: str | os.PathLike[str] | None, name: str | None, trainable: str
) -> Iterator[Path]:
    """Makes the directory. If it is still empty afterwards, what was made is removed again."""
    if dir is not None:
        path = Path(dir).expanduser()
    elif name is not None:
        path = _RESULTS / _folder_name(name)
    else:
        path = (
            _RESULTS / f"{_folder_name(trainable.strip('<>'))}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        )
    path = path.absolute()
    made = [parent for parent in path.parents if not parent.exists()]
    if dir is None and name is None:
        path = _make_new(path)
        made.insert(0, path)
    elif not path.is_dir():
        path.mkdir(parents=True, exist_ok=True)
        made.insert(0, path)
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()


def _folder_name(name: str) -> str:
    """As `tune run` has it."""
    return re.sub(r"^[-.]|[^-.0-9A-Za-z\x80-\U0010ffff]", "_", str(name))[:100]


def free_sibling(dir: Path, suffix: str) -> Path:
    """A path beside `dir` that is not taken."""
    names = (f"{dir.name}-{suffix}{'' if n == 1 else f'_{n}'}" for n in itertools.count(1))
    return next(path for path in map(dir.with_name, names) if not path.exists())


def _make_new(wanted: Path) -> Path:
    path, numbers = wanted, itertools.count(2)
    wanted.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            return path
        path = wanted.with_name(f"{wanted.name}_{next(numbers)}")
