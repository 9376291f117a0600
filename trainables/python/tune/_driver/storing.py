"""Writes a trainable into a folder for the workers, and compares it with the one that was there."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO

from tune._driver.error import Error
from tune._driver.fingerprint import is_installed
from tune._driver.names import trainable_name
from tune._driver.pickler import Pickler
from tune._driver.unpicklable import explain
from tune._objects import Objects
from tune._pickled import ARRAYS, MANIFEST, PICKLE, PYTHON

Manifest = dict[str, Any]


def store(trainable: object, objects: Objects, folder: Path) -> Manifest:
    folder.mkdir()
    with (folder / PICKLE).open("wb") as file, (folder / ARRAYS).open("wb") as arrays:
        pickler = Pickler(file, arrays)
        try:
            pickler.dump((trainable, objects.named, objects.tuples))
            pickler.dump(dict(pickler.main))
        except OSError:
            raise
        except Exception as error:
            parameters = {f"param_space{path}": each for path, each in objects.named.items()}
            raise Error(
                explain({trainable_name(trainable): trainable, **parameters}, error)
            ) from None
        _sync(file)
        _sync(arrays)
    before, after = _project_paths()
    manifest = {
        "name": trainable_name(trainable),
        "python": PYTHON,
        "code": pickler.fingerprint.code,
        "data": pickler.fingerprint.data,
        "arrays": pickler.extents,
        "path_before": before,
        "path_after": after,
        "argv": sys.argv,
        "sources": pickler.sources,
    }
    with (folder / MANIFEST).open("wb") as file:
        file.write(json.dumps(manifest).encode())
        _sync(file)
    return manifest


def read_stored(experiment: Path) -> Manifest | None:
    """That of the experiment's last run. One that is missing or damaged is simply replaced."""
    try:
        manifest: Manifest = json.loads((experiment / "trainable" / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest


def changed_data(old: Manifest, new: Manifest) -> list[str]:
    """Describes the arrays and lists that the old trainable had, and the new one has not."""
    return [text for checksum, text in old["data"].items() if checksum not in new["data"]]


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _project_paths() -> tuple[list[str], list[str]]:
    """The entries of `sys.path` that a worker lacks: those before the standard library, and after.

    Those inside the working directory are relative, so that the project can be moved.
    """
    before: list[str] = []
    after: list[str] = []
    side, here = before, Path.cwd()
    for entry in map(os.path.abspath, sys.path):
        if entry == os.path.dirname(os.__file__):
            side = after
        elif not is_installed(entry):
            side.append(os.path.relpath(entry) if Path(entry).is_relative_to(here) else entry)
    return before, after
