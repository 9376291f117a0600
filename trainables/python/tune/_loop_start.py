"""Where a trainable's set-up ends and its loop begins.

There the random generators are restored, or seeded anew for a clone. So every attempt's set-up
draws the same numbers, such as the same split of the data. The loop begins at the first read of
`iteration` after the last `track`; or, if the loop's body draws before it reads, at that `track`.
An attempt sees which, and its checkpoints record it. docs/checkpoints.md has the rules, and
loop_start.cpp follows them too, but cannot read the source to tell a loop's head.
"""

from __future__ import annotations

import json
import linecache
import re
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tune._generators import Generators
from tune._tracked_generator import TrackedGenerator

GENERATORS_FILE = ".tune-generators.json"
_AT_TRACK, _AT_READ, _AT_HEAD = "track", "iteration", "loop_head"
_LOOP_HEAD = re.compile(r"\s*(while\b.*\.iteration\b|for\b.*(range|count)\(\s*[\w.]*\.iteration\b)")


class Site(NamedTuple):
    """A place in the source that reads `iteration`."""

    file: str
    line: int

    def is_loop_head(self) -> bool:
        return _LOOP_HEAD.match(linecache.getline(self.file, self.line)) is not None


# What this process has found out about each.
_known_sites: dict[Site, str] = {}


class LoopStart:
    def __init__(self, start: Mapping[str, Any], generators: Generators) -> None:
        self._generators = generators
        self._saved: dict[str, Any] = {}
        if (
            start.get("checkpoint")
            and (file := Path(start["checkpoint"], GENERATORS_FILE)).exists()
        ):
            self._saved = json.loads(file.read_bytes())
        self._earlier: dict[str, Any] = self._saved.pop("loop", {})
        #: The names under which this rank saved nothing.
        self.unsaved: list[str] = self._saved.pop("unsaved", [])
        #: For the set-up: that of the trial whose weights these first were.
        self.seed: int = self._earlier.get("seed", start["seed"])
        self._is_resuming = start["reason"] == "resumed"
        loop_seed = start.get("loop_seed", start["seed"])
        is_reseeded = not self._is_resuming and loop_seed != self.seed
        self._new_seed: int | None = loop_seed + start.get("rank", 0) if is_reseeded else None
        if start["reason"] == "restored":  # another program may have saved it
            self._earlier = {}

        #: For a class, whose loop begins at its first step, wherever it tracks and reads.
        self.awaits_step = False
        self._is_pending = False
        self._tracked: list[TrackedGenerator] = []
        self._deferred: list[Callable[[], object]] = []
        self._tracks = self._reports = 0
        self._first_read: Site | None = None
        self._begins: str | None = None
        # All generators at the last track or report; and the process's alone, before restoring.
        self._mark: object = None
        self._set_up: dict[str, object] = {}

    @property
    def is_undecided(self) -> bool:
        """True if it takes the next read or report to tell where the loop begins."""
        return self._begins is None

    @property
    def is_watching(self) -> bool:
        """Whether reads still tell it anything."""
        return self._tracks > 0 and (self._reports == 0 or self._begins is None)

    def add_generator(self, generator: TrackedGenerator) -> None:
        self._tracked.append(generator)
        if (seed := self._new_seed) is not None:
            self._deferred.append(lambda: generator.reseed(seed))

    def restore_later(self, load: Callable[[], object]) -> None:
        if self._is_resuming:
            self._deferred.append(load)

    def on_track(self) -> None:
        self._tracks += 1
        self._is_pending, self._first_read, self._begins = True, None, None
        if self.awaits_step:
            return
        self._set_up[_AT_TRACK] = self._generators.save()
        if self._earlier.get("begins") == _AT_TRACK if self._earlier else self._is_resuming:
            self._begin()
        self._mark = self._snapshot()

    def on_read(self, site: Site) -> None:
        if self.awaits_step:
            return
        if self._reports > 0:
            # Back at a loop's head, nothing has been drawn since the report.
            if self._begins is None and site == self._first_read:
                self._decide(_AT_READ if self._snapshot() == self._mark else _AT_TRACK)
        elif self._begins != _AT_HEAD and site.is_loop_head():
            # An earlier read, as for a log line, was still part of the set-up.
            self._first_read, self._begins = site, _AT_HEAD
            self._set_up[_AT_HEAD] = self._generators.save()
            self._begin()
        elif self._first_read is None and self._earlier.get("begins") != _AT_HEAD:
            self._first_read = site
            self._set_up[_AT_READ] = self._generators.save()
            if self._snapshot() == self._mark:
                self._begins = _AT_READ
            else:
                self._begins = self._earlier.get("begins") or _known_sites.get(site)
            self._begin()

    def on_report(self) -> None:
        self._reports += 1
        if self._reports > 1:
            if self._begins is None:  # it read once, before its loop
                self._decide(_AT_READ)
            return
        if self._first_read is None and self._begins is None:
            self._begins = _AT_TRACK
        self._begin()
        if self._begins is None:
            self._mark = self._snapshot()

    def on_first_step(self) -> None:
        self._begins = _AT_READ
        if self._tracks > 0:
            self._set_up[_AT_READ] = self._generators.save()
            self._begin()

    def record(self) -> dict[str, Any]:
        """For a checkpoint."""
        set_up = json.dumps(self._set_up.get(self._begins or _AT_TRACK), sort_keys=True)
        return {
            "seed": self.seed,
            "begins": self._begins,
            "tracks": self._tracks,
            "set_up": zlib.crc32(set_up.encode()),
        }

    def forget_tracked(self) -> None:
        self._tracked.clear()
        self._deferred.clear()

    def _snapshot(self) -> object:
        return self._generators.save(), [each.state_text() for each in self._tracked]

    def _begin(self) -> None:
        has_more_to_track = self._reports == 0 and self._tracks < self._earlier.get("tracks", 0)
        if not self._is_pending or has_more_to_track:
            return
        self._is_pending = False
        if self._is_resuming and self._saved:
            self._generators.load(self._saved)
        if self._new_seed is not None:
            self._generators.seed(self._new_seed)
        while self._deferred:
            self._deferred.pop(0)()

    def _decide(self, where: str) -> None:
        assert self._first_read is not None
        self._begins = _known_sites[self._first_read] = where
