"""Turns the arguments of `tune.run` into a JSON config."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tune._driver.domains import RANGES
from tune._driver.error import Error
from tune._driver.names import parameter_name
from tune._shared.objects import Objects

_FOREIGN_DOMAINS = (
    "ray.tune.search",
    "optuna.distributions",
    "hyperopt.",
    "skopt.",
    "scipy.stats.",
)


def to_json(settings: Mapping[str, Any]) -> tuple[dict[str, Any], Objects]:
    """The config, and the objects that its parameters name."""
    # An object must not be taken for a string or a list beside it, so a first pass collects those.
    first = _Writer(strings=defaultdict(set), lists=set())
    first.write(settings, "")
    writer = _Writer(first.strings, first.lists)
    return writer.write(settings, ""), writer.objects


def _without_numpy(value: Any) -> Any:
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value


def _is_json(value: Any) -> bool:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return is_number or value is None or type(value) in (bool, str)


def _is_json_object(value: Any) -> bool:
    return isinstance(value, dict) and all(type(key) is str for key in value)


def _is_equal(one: Any, other: Any) -> bool:
    with contextlib.suppress(Exception):  # an array's comparison has no truth value
        return one is other or (type(one) is type(other) and bool(one == other))
    return False


class _Writer:
    def __init__(self, strings: dict[str, set[str]], lists: set[str]) -> None:
        self.strings = strings
        self.lists = lists
        self.objects = Objects(named={}, tuples=set(), keys={})

    def write(self, value: Any, key: str) -> Any:
        """`key` is the value's place in the config, such as "scheduler.max_t"."""
        value = _without_numpy(value)
        if key == "param_space":
            return self._parameter(dict(value) if isinstance(value, Mapping) else value, "")
        if key == "scheduler.hyperparam_mutations":
            return self._mutation(value, "")
        if key == "search.points_to_evaluate" and isinstance(value, (list, tuple)):
            return [self._parameter(point, "", is_point=True) for point in value]
        if isinstance(value, Mapping):
            prefix = f"{key}." if key else ""
            return {str(name): self.write(each, f"{prefix}{name}") for name, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.write(each, key) for each in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if _is_json(value):
            return value
        raise Error(
            f"{key}: expected a finite number, a string, a list or a dict, as in a JSON config, "
            f"not {parameter_name(value)}."
        )

    def _mutation(self, value: Any, path: str) -> Any:
        if isinstance(value, (list, tuple, range)):
            return [self._parameter(option, path) for option in value]
        if _is_json_object(value) and not value.keys() & {*RANGES, "choice", "grid_search"}:
            return {key: self._mutation(each, f"{path}/{key}") for key, each in value.items()}
        return self._parameter(value, path)

    def _parameter(self, value: Any, path: str, is_point: bool = False) -> Any:
        value = _without_numpy(value)
        if _is_json_object(value):
            self.objects.keys.setdefault(path, {}).update(dict.fromkeys(value))
            return {key: self._member(key, value, path, is_point) for key in value}
        if type(value) is list or (type(value) is tuple and path not in self.lists):
            if not is_point:
                (self.lists if isinstance(value, list) else self.objects.tuples).add(path)
            return [self._parameter(each, f"{path}/{i}", is_point) for i, each in enumerate(value)]
        if not _is_json(value):
            return self._name(value, path)
        # A point may give an object by its name, as `tune.open` does.
        if isinstance(value, str) and not is_point:
            self.strings[path].add(value)
        return value

    def _member(self, key: str, parent: dict[str, Any], path: str, is_point: bool) -> Any:
        value = parent[key]
        if len(parent) == 1 and key in RANGES:
            return self.write(value, f"param_space{path.replace('/', '.')}.{key}")
        if (
            len(parent) == 1
            and key in ("choice", "grid_search")
            and isinstance(value, (list, tuple))
        ):
            return [self._parameter(option, path, is_point) for option in value]
        return self._parameter(value, f"{path}/{key}", is_point)

    def _name(self, value: Any, path: str) -> str:
        if f"{type(value).__module__}.".startswith(_FOREIGN_DOMAINS):
            raise Error(
                f"param_space{path.replace('/', '.')}: {type(value).__name__} is another "
                "library's distribution, which would be passed as a constant. Use one of tune's, "
                "such as tune.loguniform(1e-5, 1e-1)."
            )
        known = self.objects.named.setdefault(path, {})
        plain = parameter_name(value)
        names = itertools.chain([plain], (f"{plain}#{number}" for number in itertools.count(2)))
        name = next(
            name
            for name in names
            if name not in self.strings[path] and _is_equal(known.get(name, value), value)
        )
        known.setdefault(name, value)
        return name
