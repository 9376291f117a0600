"""Writes a trainable into a folder for the workers. _worker/pickled.py loads it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from tune._driver.error import Error
from tune._driver.names import trainable_name
from tune._driver.pickler import new_pickler
from tune._driver.project import Project, is_installed
from tune._driver.unpicklable import explain
from tune._shared.objects import Objects
from tune._shared.stored import ARRAYS, MANIFEST, PICKLE, PYTHON

Manifest = dict[str, Any]


def store(trainable: object, objects: Objects, folder: Path) -> Manifest:
    folder.mkdir()
    with (folder / PICKLE).open("wb") as file, (folder / ARRAYS).open("wb") as arrays:
        pickler = new_pickler(file)
        try:
            pickler.dump_with_steps((trainable, tuple(objects)))
        except OSError:
            raise
        except Exception as error:
            parameters = {f"param_space{path}": each for path, each in objects.named.items()}
            raise Error(
                explain({trainable_name(trainable): trainable, **parameters}, error)
            ) from None
        regions = pickler.arrays.write(arrays, pickler.fingerprint)
        _sync(file)
        _sync(arrays)
    before, after = _project_paths()
    manifest = {
        "name": trainable_name(trainable),
        "python": PYTHON,
        "code": pickler.fingerprint.checksum(),
        "data": pickler.fingerprint.data,
        "modules": _checksums(pickler.project),
        "options": _numbered_options(objects),
        "regions": regions,
        "buffers": pickler.buffers,
        "path_before": before,
        "path_after": after,
        "argv": sys.argv,
        "sources": pickler.sources,
    }
    with (folder / MANIFEST).open("wb") as file:
        file.write(json.dumps(manifest).encode())
        _sync(file)
    return manifest


def _checksums(project: Project) -> dict[str, int]:
    checksums = {}
    for name, module in project.modules.items():
        with contextlib.suppress(OSError):
            checksums[name] = zlib.crc32(Path(module.__file__ or "").read_bytes())
    return checksums


def _checksum_of(value: object) -> int:
    pickler = new_pickler()
    pickler.dump_with_steps(value)
    pickler.arrays.write(None, pickler.fingerprint)
    return pickler.fingerprint.checksum()


def _numbered_options(objects: Objects) -> dict[str, dict[str, int]]:
    """Checksums of the options that only their order tells apart, as for two lambdas."""
    return {
        path: {name: _checksum_of(option) for name, option in options.items()}
        for path, options in objects.named.items()
        if any(name.endswith("#2") for name in options)
    }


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
