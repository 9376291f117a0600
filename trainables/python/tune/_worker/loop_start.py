"""Where a trainable's set-up ends and its loop begins.

There the random generators are restored, or seeded anew for a clone. So every attempt's set-up
draws the same numbers, such as the same split of the data. docs/checkpoints.md has the rules.

A LoopFinder sees the loop itself being entered. Without the source, or under a debugger, the rule
is that of loop_start.cpp: the loop begins at the first read of `iteration` after the last `track`;
or, if its body draws before it reads, at that `track`. Checkpoints record what an attempt saw.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from typing import Any

from tune._shared.files import is_library_file
from tune._state.tracked_generator import TrackedGenerator
from tune._worker.checkpoint_notes import Notes
from tune._worker.generators import Generators
from tune._worker.restart_check import RestartCheck
from tune._worker.start import Start
from tune._worker.training_loop import LoopFinder, find_loop

_AT_TRACK, _AT_READ = "track", "iteration"

#: The file and line of a read of `iteration`.
Site = tuple[str, int]
# What this process has found out about each.
_known_sites: dict[Site, str] = {}


class LoopStart:
    def __init__(self, start: Start, notes: Notes, generators: Generators) -> None:
        self._generators = generators
        self._saved, self._earlier = notes.generators, notes.loop
        #: Seeds the set-up. A clone has its first ancestor's, so it draws the same data split.
        self.seed: int = self._earlier.get("seed", start.seed)
        self._is_resuming = start.is_resumed
        loop_seed = start.seed if start.loop_seed is None else start.loop_seed
        is_reseeded = not self._is_resuming and loop_seed != self.seed
        self._new_seed: int | None = loop_seed + start.rank if is_reseeded else None
        #: Seeds a lane's steps. It is the set-up's seed, until the trial is cloned.
        self.lane_seed: int = (
            self._earlier.get("stream", self.seed) if self._is_resuming else loop_seed
        )
        self._loop: str | None = self._earlier.get("name")
        if start.reason == "restored":  # another program may have saved it
            self._earlier = {}
        self.restart = RestartCheck(self._earlier.get("counters"), start.iteration)

        #: For a class or a framework, whose loop begins at its first step, wherever it tracks.
        self.awaits_step = False
        #: Whether the loop is in an installed package, such as Lightning.
        self.is_in_library = False
        #: Each is called once, where the loop begins.
        self.at_start: list[Callable[[], object]] = []
        self._is_pending = False
        self._tracked: list[TrackedGenerator] = []
        self._deferred: list[Callable[[], object]] = []
        self._tracks = self._reports = 0
        self._first_read: Site | None = None
        self._begins: str | None = None
        self._finder: LoopFinder | None = None
        # All generators at the last track or report.
        self._mark: object = None
        # The process's generators before they were restored, by where the loop might begin.
        self._set_up: dict[str, object] = {}

    @property
    def is_undecided(self) -> bool:
        """True if it takes the next read or report to tell where the loop begins."""
        return self._begins is None

    @property
    def is_found(self) -> bool:
        """Whether the first report came from a loop that is in the source."""
        return self._loop is not None

    @property
    def is_watching(self) -> bool:
        """Whether reads still tell it anything."""
        return self._tracks > 0 and self._begins is None

    def add_generator(self, generator: TrackedGenerator) -> None:
        self._tracked.append(generator)
        if (seed := self._new_seed) is not None:
            self._deferred.append(lambda: generator.reseed(seed))

    def restore_later(self, load: Callable[[], object]) -> None:
        if self._is_resuming:
            self._deferred.append(load)

    def on_track(self, may_begin_here: bool = True) -> None:
        """A read of `trial.checkpoint` counts too, but may come before the data is split."""
        self._tracks += 1
        self._is_pending, self._first_read, self._begins = True, None, None
        self._stop_finding()
        if self.awaits_step:
            return
        self._set_up.clear()
        self._finder = LoopFinder(self._loop)
        if self._finder.watch(self._on_loop_entry):
            self._begins = _AT_READ
            return
        self._set_up[_AT_TRACK] = self._generators.save()
        is_here = self._earlier.get("begins") == _AT_TRACK if self._earlier else self._is_resuming
        if is_here and may_begin_here:
            self._begin()
        self._mark = self._snapshot()

    def on_read(self, site: Site) -> None:
        if self.awaits_step or not self.is_watching:
            return
        if self._reports > 0:
            # Back at a loop's head, nothing has been drawn since the report.
            if site == self._first_read:
                self._decide(_AT_READ if self._snapshot() == self._mark else _AT_TRACK)
        elif self._first_read is None:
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
            if self._reports == 2 and self._loop is not None:
                self.restart.on_second_report(find_loop(self._loop))
            if self._begins is None:  # it read once, before its loop
                self._decide(_AT_READ)
            return
        self._loop = self._finder.current() if self._finder is not None else None
        self._stop_finding()
        if self._loop is not None:
            place = find_loop(self._loop)
            self.is_in_library = place is not None and is_library_file(place[1].f_code.co_filename)
            self.restart.on_first_report(place)
        if self._begins is None and (self._first_read is None or self._loop is not None):
            self._begins = _AT_TRACK if self._first_read is None else _AT_READ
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
        set_up = self._set_up.get(self._loop or self._begins or _AT_TRACK)
        return {
            "seed": self.seed,
            "stream": self.lane_seed,
            "name": self._loop,
            "begins": self._begins,
            "tracks": self._tracks,
            "counters": self.restart.record(),
            "set_up": set_up and zlib.crc32(json.dumps(set_up, sort_keys=True).encode()),
        }

    def forget_tracked(self) -> None:
        self._stop_finding()
        self._tracked.clear()
        self._deferred.clear()
        self.at_start.clear()

    def _stop_finding(self) -> None:
        if self._finder is not None:
            self._finder.stop()
            self._finder = None

    def _on_loop_entry(self, name: str) -> None:
        self._set_up[name] = self._generators.save()
        self._begin()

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
        while self.at_start:
            self.at_start.pop(0)()

    def _decide(self, where: str) -> None:
        assert self._first_read is not None
        self._begins = _known_sites[self._first_read] = where
