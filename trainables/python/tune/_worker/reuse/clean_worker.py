"""Puts back, after each trial, what the trial has changed for the whole process."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

from tune._worker.generators import Generators
from tune._worker.imports import Imports
from tune._worker.reuse import of_libraries, of_python, of_torch, of_trackers
from tune._worker.reuse.import_variables import ImportVariables
from tune._worker.reuse.of_python import live_children
from tune._worker.reuse.shared import Shared

# By module, in the order of putting back: a run's end still needs the trial's environment.
_TABLE = {**of_trackers.TABLE, **of_libraries.TABLE, **of_torch.TABLE, **of_python.TABLE}
_UNKNOWN = object()


def _get(entry: Shared, module: Any) -> Any:
    """_UNKNOWN if this version of the library lacks it, or refuses to tell."""
    try:
        return entry.get(module) if entry.get is not None else None
    except Exception:
        return _UNKNOWN


def _is_same(one: Any, other: Any) -> bool:
    try:
        return bool(one is other or one == other)
    except (ValueError, RuntimeError):  # it holds an array that is not the same object
        return False


def _with_change(kept: Any, before: Any, after: Any) -> Any:
    """`kept`, changed as `before` has changed into `after`."""
    if _is_same(before, after):
        return kept
    if all(isinstance(each, dict) for each in (kept, before, after)):
        changed = {key: value for key, value in kept.items() if key in after or key not in before}
        for key, value in after.items():
            if key in before and key in kept:
                changed[key] = _with_change(kept[key], before[key], value)
            elif key not in before or not _is_same(before[key], value):
                changed[key] = value
        return changed
    if all(isinstance(each, list) for each in (kept, before, after)):
        lost = [each for each in kept if each not in before and each not in after]
        return [each for each in after if each in kept or each not in before] + lost
    return after


class CleanWorker:
    """What an import or `cached` sets up stays, since a later trial does not repeat those."""

    def __init__(self, imports: Imports, generators: Generators) -> None:
        self.variables = ImportVariables()
        self._imports, self._generators = imports, generators
        # For each entry whose library is imported: the module, and the value to put back.
        self._wanted: dict[Shared, tuple[Any, Any]] = {}
        self._folder = -1
        self._outputs: list[int] = []
        self._children: set[Any] = set()
        self._may_adopt_children = True
        for name, patch in of_trackers.PATCHES.items():
            imports.after(name, patch)

    def begin(self) -> None:
        """Call it once the trainable is imported."""
        self._wanted = self._read()
        self._folder, self._outputs = os.open(".", os.O_PATH), [os.dup(1), os.dup(2)]
        self._children = live_children()
        self._imports.around = self._importing

    @contextlib.contextmanager
    def keeping(self) -> Iterator[None]:
        """What the block changes stays for later trials."""
        before, children = self._read(), live_children()
        try:
            yield
        finally:
            wanted = dict(self._wanted)
            for entry, (module, after) in self._read().items():
                if entry in wanted and entry in before:
                    after = _with_change(wanted[entry][1], before[entry][1], after)
                wanted[entry] = module, after
            in_order = (entry for entries in _TABLE.values() for entry in entries)
            self._wanted = {entry: wanted[entry] for entry in in_order if entry in wanted}
            self._children |= live_children() - children

    def put_back(self, has_failed: bool) -> str | None:
        """Returns what could not be put back, if anything."""
        changed = []
        for entry, (module, wanted) in self._wanted.items():
            try:
                if entry.get is not None and entry.get(module) == wanted:
                    continue
            except Exception:
                pass  # a library may refuse to tell, once a trial has mixed its settings
            try:
                if (put := entry.put_after_error if has_failed else entry.put) is not None:
                    put(module, wanted)
            except (Exception, SystemExit) as error:
                return f"{entry.what} ({type(error).__name__}: {error})"
            if entry.get is not None:
                changed.append((entry, module, wanted))
        for entry, module, wanted in changed:
            if not _is_same(_get(entry, module), wanted):
                return entry.what
        self.put_back_folder()
        os.dup2(self._outputs[0], 1)
        os.dup2(self._outputs[1], 2)
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except (ValueError, OSError, AttributeError):
            return "the standard streams"
        return "its child processes" if self._has_more_children() else None

    def put_back_folder(self) -> None:
        os.fchdir(self._folder)

    @contextlib.contextmanager
    def _importing(self) -> Iterator[None]:
        with self._generators.importing(), self.keeping(), self.variables.watching():
            yield

    def _read(self) -> dict[Shared, tuple[Any, Any]]:
        values = {}
        for name, entries in _TABLE.items():
            if (module := sys.modules.get(name)) is not None:
                values.update({entry: (module, _get(entry, module)) for entry in entries})
        return {entry: pair for entry, pair in values.items() if pair[1] is not _UNKNOWN}

    def _has_more_children(self) -> bool:
        """The first that stay may be a pool that starts at its first use, such as joblib's."""
        if live_children() <= self._children:
            return False
        gc.collect()
        if (children := live_children()) <= self._children:
            return False
        if not self._may_adopt_children:
            return True
        self._children, self._may_adopt_children = children, False
        return False
