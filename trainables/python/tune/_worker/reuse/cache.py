"""The store behind `trial.cached`. A trial gets what it would have made itself."""

from __future__ import annotations

import gc
import sys
import zlib
from collections.abc import Callable, Hashable
from typing import Any

from tune._worker.generators import Generators
from tune._worker.memory import Memory
from tune._worker.reuse.clean_worker import CleanWorker
from tune._worker.reuse.closure import GLOBAL, Closure, VariablePath
from tune._worker.reuse.config_reads import WHOLE_CONFIG, ConfigWatch, Read, WatchedConfig, look_up
from tune._worker.reuse.in_place_changes import Contents, contents_of

# How many older values stay under one key, since a searched float gives each trial its own.
_MOST_VALUES, _MOST_BYTES = 16, 1 << 30


def _describe(trial: Any, read: Read) -> object:
    return Closure(look_up(trial, read), lambda *_: False).values


def _name_of(path: VariablePath) -> str:
    return "".join(path).removeprefix(GLOBAL) or "its maker"


def _counts_up(*described: object) -> bool:
    """Whether a number, or a list's length, has gone up by one and then further."""
    if not all(str(each).isdecimal() for each in described):
        return False
    before, after, now = (int(str(each)) for each in described)
    return before + 1 == after < now


class _Entry:
    """A value, and what it was made from."""

    def __init__(self, trial: Any, make: Callable[[], Any], seed: Callable[[], object]) -> None:
        watch = ConfigWatch(trial)
        before = Closure(make, watch.claims)
        try:
            seed()
            with watch.watching():
                self.value = make()
        except Exception:
            if not watch.has_lent_config():
                raise
            # Some libraries, such as OmegaConf, take only a plain dict.
            seed()
            self.value = make()
            watch.reads.add(WHOLE_CONFIG)
        after = Closure(make, ConfigWatch(trial).claims)
        objects = list(contents_of(self.value))
        if not before.is_complete or any(map(watch.is_trials, objects)):
            watch.reads.add(WHOLE_CONFIG)
        self._reads = {read: _describe(trial, read) for read in watch.reads}
        self._before, self._after = before.values, after.values
        # A global that the maker changes itself, such as a counter, is none of its inputs.
        self._outputs = {
            path
            for path, value in before.values.items()
            if path[:1] == (GLOBAL,) and after.values.get(path) != value
        }
        self._drawn = {
            path: generator.state_dict()
            for path, generator in after.generators.items()
            if before.values.get(path) != after.values[path]
        }
        # What the maker has assigned besides, as in `CFG.classes = 7`. An object's private
        # attributes are mostly its own caches.
        self._assigned = [
            path
            for path, value in after.values.items()
            if before.values.get(path, ...) != value
            and path not in after.generators
            and not any(part.startswith(("._", "<")) for part in path)
        ]
        self._writes_config = watch.has_written
        self.contents = Contents(objects)
        self.size = 0

    def lost_assignment(self, closure: Closure) -> str | None:
        """Names something that the maker has set, and that is not set in this trial."""
        for path in self._assigned:
            before, after = self._before.get(path), self._after[path]
            now = closure.values.get(path, ...)
            if now != after and not _counts_up(before, after, now):
                return _name_of(path)
        return "the config" if self._writes_config else None

    def repeat_draws(self, closure: Closure) -> None:
        """Leaves each generator where making the value anew would."""
        self.contents.rewind_generators()
        for path in self._drawn.keys() & closure.generators.keys():
            closure.generators[path].load_state_dict(self._drawn[path])

    def difference(self, trial: Any, closure: dict[VariablePath, object]) -> str | None:
        """Names an input that has another value now, if any has."""
        for read, value in self._reads.items():
            if _describe(trial, read) != value:
                return f"trial.{read[0]}" + "".join(f"[{key!r}]" for key in read[1:])
        for path, value in closure.items():
            is_same = value in (self._before.get(path, ...), self._after.get(path, ...))
            if not is_same and not any(path[: len(each)] == each for each in self._outputs):
                return _name_of(path)
        return None


class Cache:
    def __init__(self, generators: Generators, memory: Memory, clean: CleanWorker) -> None:
        self._generators, self._memory, self._clean = generators, memory, clean
        # The one that was used last comes last.
        self._entries: dict[Hashable, list[_Entry]] = {}
        # What this attempt has got, by key and code: the variables closed over, and the entry.
        self._given: dict[Hashable, tuple[list[object], _Entry]] = {}

    def end_attempt(self) -> None:
        self._given.clear()

    def get(self, trial: Any, key: Hashable, make: Callable[[], Any]) -> Any:
        """A call that is repeated in a loop costs next to nothing."""
        call = key, getattr(make, "__code__", None)
        cells = getattr(make, "__closure__", None) or ()
        inputs = [*gc.get_referents(*cells), getattr(make, "__defaults__", make)]
        inputs = [each.original if type(each) is WatchedConfig else each for each in inputs]
        earlier, entry = self._given.get(call, ([], None))
        if entry is None or list(map(id, inputs)) != list(map(id, earlier)):
            entry = self._find_or_make(trial, key, make)
            self._given[call] = inputs, entry
        return entry.value

    def _find_or_make(self, trial: Any, key: Hashable, make: Callable[[], Any]) -> _Entry:
        """Within an attempt, a value stays as the trial leaves it."""
        entries = self._entries.setdefault(key, [])
        seen = [entry for _, entry in self._given.values()]
        closure = Closure(make if entries else None, ConfigWatch(trial).claims)
        cause = None
        for index in reversed(range(len(entries))):
            if (difference := entries[index].difference(trial, closure.values)) is not None:
                cause = cause or f"{difference} is not as before"
                continue
            entries.append(entries.pop(index))
            if entries[-1] in seen:
                break
            lost = entries[-1].lost_assignment(closure)
            if lost or entries[-1].contents.have_changed():
                with self._memory.adopting():
                    del entries[-1]
                cause = f"making it also sets {lost}" if lost else "a trial changed it in place"
                self._add(trial, key, make, cause)
            else:
                entries[-1].repeat_draws(closure)
            break
        else:
            self._add(trial, key, make, cause)
        return entries[-1]

    def _add(self, trial: Any, key: Hashable, make: Callable[[], Any], cause: str | None) -> None:
        if cause is not None:
            print(f"tune: cached({key!r}) is made again, since {cause}.", file=sys.stderr)
        entries = self._entries[key]
        while len(entries) > _MOST_VALUES or sum(each.size for each in entries) > _MOST_BYTES:
            with self._memory.adopting():
                del entries[0]
        before = self._memory.adopted
        with self._memory.adopting(), self._generators.untouched(), self._clean.keeping():
            seed = zlib.crc32(repr(key).encode()) >> 1
            entries.append(_Entry(trial, make, lambda: self._generators.seed(seed)))
        entries[-1].size = self._memory.adopted - before
