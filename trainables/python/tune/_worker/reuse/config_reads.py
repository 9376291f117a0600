"""Finds out what a function reads of its trial and its config, by watching it run."""

from __future__ import annotations

import contextlib
import copy
import weakref
from collections.abc import Callable, Iterator
from typing import Any

#: An attribute of the trial, and then keys: ("config", "model", "width"), or ("seed",).
Read = tuple[Any, ...]
WHOLE_CONFIG: Read = ("config",)

# What differs from trial to trial. `dir` follows from `id`.
_TRIAL_ATTRIBUTES = {"id": "id", "dir": "id", "seed": "seed", "device": "device", "rank": "rank"}


class WatchedConfig(dict[Any, Any]):
    """Stands in for a config, or a dict in one. The trial's own has to be a plain dict."""

    def __init__(self, original: dict[Any, Any], place: Read, watch: ConfigWatch) -> None:
        super().__init__(dict.items(original))
        self.original, self.place, self._watch = original, place, watch

    def __getitem__(self, key: Any) -> Any:
        if type(value := super().get(key)) is dict:
            return self._watch.stand_in(value, (*self.place, key))
        self._watch.reads.add((*self.place, key))
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (self.copy(),)


def _add_method(name: str, takes_key: bool, writes: bool) -> None:
    def method(self: WatchedConfig, *arguments: Any, **named: Any) -> Any:
        if takes_key or not writes:
            self._watch.reads.add((*self.place, arguments[0]) if takes_key else self.place)
        if writes:
            self._watch.has_written = True
            getattr(self.original, name)(*arguments, **named)
        return getattr(dict, name)(self, *arguments, **named)

    setattr(WatchedConfig, name, method)


for _name in ("keys", "values", "items", "copy", "__iter__", "__repr__", "__eq__", "__or__"):
    _add_method(_name, takes_key=False, writes=False)
for _name in ("pop", "setdefault", "__contains__"):
    _add_method(_name, takes_key=True, writes=_name != "__contains__")
for _name in ("update", "__setitem__", "__delitem__"):
    _add_method(_name, takes_key=False, writes=True)


def look_up(trial: Any, read: Read) -> Any:
    """Ellipsis if there is no such key."""
    value = getattr(trial, read[0])
    for key in read[1:]:
        value = value.get(key, ...) if isinstance(value, dict) else ...
    return copy.copy(value) if isinstance(value, WatchedConfig) else value


def _places_in(config: dict[Any, Any], place: Read) -> dict[int, Read]:
    places = {id(config): place}
    for key, value in dict.items(config):
        if type(value) is dict:
            places.update(_places_in(value, (*place, key)))
    return places


class ConfigWatch:
    def __init__(self, trial: Any) -> None:
        self.reads: set[Read] = set()
        self.has_written = False
        self._trial = trial
        self._places = _places_in(getattr(trial.config, "original", trial.config), WHOLE_CONFIG)
        self._holders: list[tuple[Callable[[Any], object], Any]] = []
        self._stand_ins: list[weakref.ref[WatchedConfig]] = []
        self.claims(trial.config, lambda config: setattr(trial, "config", config))

    def is_trials(self, value: object) -> bool:
        return value is self._trial or id(value) in self._places or type(value) is WatchedConfig

    def claims(self, value: Any, assign: Callable[[Any], object] | None) -> bool:
        """Whether it will watch `value`. For a config, that takes a way to replace it."""
        if value is not self._trial and self.is_trials(value):
            if assign is None:
                return False
            self._holders.append((assign, value))
        return self.is_trials(value)

    def has_lent_config(self) -> bool:
        """Whether a stand-in is still held, as by the frames of an exception that it caused."""
        return any(each() is not None for each in self._stand_ins)

    def stand_in(self, config: Any, place: Read) -> WatchedConfig:
        watched = WatchedConfig(getattr(config, "original", config), place, self)
        self._stand_ins.append(weakref.ref(watched))
        return watched

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        kind, reads = type(self._trial), self.reads
        get: Any = kind.__getattribute__

        def note_and_get(trial: Any, name: str) -> Any:
            if name in _TRIAL_ATTRIBUTES:
                reads.add((_TRIAL_ATTRIBUTES[name],))
            return get(trial, name)

        self._trial.__class__ = type(kind.__name__, (kind,), {"__getattribute__": note_and_get})
        for assign, config in self._holders:
            assign(self.stand_in(config, self._places.get(id(config)) or config.place))
        try:
            yield
        finally:
            self._trial.__class__ = kind
            for assign, config in self._holders:
                assign(config)
        # A value that has kept one, such as a dataset, may read any of it later.
        reads.update(kept.place for each in self._stand_ins if (kept := each()) is not None)
