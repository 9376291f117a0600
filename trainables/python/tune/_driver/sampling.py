"""Parameters whose values come from the user's functions: `sample_from`, and PBT's mutations.

The engine gets a marker in each one's place, and asks for the rest of each config that has one.
"""

from __future__ import annotations

import inspect
import math
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tune._driver.error import Error
from tune._shared.objects import Objects


class sample_from:  # named like the other domains
    """A parameter that `function` gives for each new trial.

    It gets the trial's other parameters, as in `sample_from(lambda config: 2 * config["width"])`.
    It runs in this process, and must give a number, a string, or a list or dict of those.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def sample(self, config: Mapping[str, Any] | None = None) -> Any:
        try:
            inspect.signature(self.function).bind(config)
        except (TypeError, ValueError):
            return self.function()
        return self.function(config)


class _NotYet(BaseException):
    """A function has read a parameter that is still to be sampled."""


def _guarded(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(_MARK):
        raise _NotYet
    if type(value) is list and _MARK in repr(value):
        return _DraftList(value)
    return _Draft(value) if type(value) is dict else value


class _DraftList(list[Any]):
    def __getitem__(self, index: Any) -> Any:
        return _guarded(super().__getitem__(index))

    def __iter__(self) -> Iterator[Any]:
        return map(_guarded, super().__iter__())


class _Draft(dict[str, Any]):
    """A config in the making. Ray Tune's functions may also write `spec.config.width`."""

    def __getitem__(self, key: str) -> Any:
        return self if key == "config" and key not in self else _guarded(super().__getitem__(key))

    def values(self) -> Any:
        return [self[key] for key in self]

    def items(self) -> Any:
        return [(key, self[key]) for key in self]

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f'the config has no "{name}".') from None


_MARK = "<sample_from "
# The engine knows PBT by its mutations, so it gets this where `custom_explore_fn` does it all.
_NO_MUTATION = "custom_explore_fn"
_Keys = tuple[Any, ...]


class Sampler:
    """Making one takes the functions out of `settings`, which are the arguments of `tune.run`."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._functions: dict[str, sample_from] = {}
        self._mutations: set[str] = set()
        self._explore: Callable[[dict[str, Any]], dict[str, Any]] | None = None
        if "param_space" in settings:
            settings["param_space"] = self._with_markers(settings["param_space"])
        scheduler = settings.get("scheduler")
        self._options = dict(scheduler) if isinstance(scheduler, Mapping) else {}
        if not self._options:
            return
        settings["scheduler"] = self._options
        self._explore = self._options.pop("custom_explore_fn", None)
        if self._explore and not self._options.get("hyperparam_mutations"):
            self._options["hyperparam_mutations"] = {_NO_MUTATION: [0]}
        if isinstance(mutations := self._options.get("hyperparam_mutations"), Mapping):
            self._options["hyperparam_mutations"] = self._mutations_with_markers(mutations)
        self._random = random.Random(settings.get("seed", 0))

    @property
    def is_needed(self) -> bool:
        return bool(self._functions or self._explore)

    def complete(
        self, config: dict[str, Any], donors: dict[str, Any] | None, objects: Objects
    ) -> Any:
        """`config` with a value for each marker. `donors` is the config that a clone comes from."""
        config.pop(_NO_MUTATION, None)
        left = list(self._markers_in(config, ()))
        while left:
            before = len(left)
            left = [each for each in left if not self._fill(config, *each, donors, objects)]
            if len(left) == before:
                names = ", ".join(_name(keys) for keys, _ in left)
                raise Error(f"the sample_from functions of {names} each need another's value.")
        if donors is None or self._explore is None:
            return config
        explored = self._explore(objects.restore(config))
        if not isinstance(explored, dict):
            raise Error("custom_explore_fn must return the new config.")
        return _as_json(explored, (), objects)

    def _marker(self, function: sample_from) -> str:
        marker = f"{_MARK}{len(self._functions)}>"
        self._functions[marker] = function
        return marker

    def _with_markers(self, value: Any) -> Any:
        """A container without a `sample_from` stays the very object."""
        count = len(self._functions)
        marked: Any = value
        if isinstance(value, sample_from):
            marked = self._marker(value)
        elif isinstance(value, dict):
            marked = {key: self._with_markers(each) for key, each in value.items()}
        elif type(value) in (list, tuple):
            marked = type(value)(map(self._with_markers, value))
        return marked if len(self._functions) > count else value

    def _mutations_with_markers(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: self._mutations_with_markers(each) for key, each in value.items()}
        if not callable(value) and not isinstance(value, sample_from):
            return value
        marker = self._marker(value if isinstance(value, sample_from) else sample_from(value))
        self._mutations.add(marker)
        return [marker]

    def _markers_in(self, value: Any, keys: _Keys) -> Iterator[tuple[_Keys, str]]:
        if isinstance(value, str) and value in self._functions:
            yield keys, value
        elif isinstance(value, (dict, list)):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._markers_in(each, (*keys, key))

    def _fill(self, config: Any, keys: _Keys, marker: str, donors: Any, objects: Objects) -> bool:
        value = self._perturbed(_at(donors, keys)) if donors and marker in self._mutations else None
        if value is None:
            try:
                value = self._functions[marker].sample(_Draft(objects.restore(config)))
                value = _as_json(value, keys, objects)
            except _NotYet:
                return False
        _at(config, keys[:-1])[keys[-1]] = value
        return True

    def _perturbed(self, value: Any) -> Any:
        """As PBT perturbs a range; or None where it samples anew."""
        if type(value) not in (int, float):
            return None
        if self._random.random() < self._options.get("resample_probability", 0.25):
            return None
        scaled = value * self._random.choice(self._options.get("perturbation_factors", (1.2, 0.8)))
        return round(scaled) if isinstance(value, int) else scaled


def _at(config: Any, keys: _Keys) -> Any:
    for key in keys:
        config = config[key]
    return config


def _name(keys: _Keys) -> str:
    return ".".join(map(str, ("param_space", *keys)))


def _as_json(value: Any, keys: _Keys, objects: Objects) -> Any:
    known = objects.named.get("".join(f"/{key}" for key in keys), {})
    if name := next((name for name, each in known.items() if each is value), None):
        return name
    if type(value).__module__ == "numpy":
        value = value.tolist()
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _as_json(each, (*keys, key), objects) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(each, (*keys, index), objects) for index, each in enumerate(value)]
    if (
        value is None
        or isinstance(value, (int, str))
        or (isinstance(value, float) and math.isfinite(value))
    ):
        return value
    raise Error(
        f"{_name(keys)}: a function gave {value!r:.80}, but must give a finite number, a string, "
        "or a list or dict of those, with strings as keys. Let the trainable make the object, or "
        "put it in a choice."
    )
