"""The requests behind `Results.confirm` and `Results.retrain`."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from typing import Any

from tune._driver.config import to_json
from tune._driver.error import Error
from tune._shared.objects import Objects


def whole_number(name: str, value: Any) -> int | None:
    try:
        return None if value is None else operator.index(value)
    except TypeError:
        raise Error(f"{name}: expected a whole number, not {value!r}.") from None


def changes_for(config_keys: Mapping[str, Any], known: Objects) -> list[dict[str, Any]]:
    """One --set for each value, so that a dict changes only the keys that it has."""
    config, objects = to_json(config_keys)
    for path, named in objects.named.items():
        for name, value in named.items():
            if known.named.get(path, {}).get(name) is not value:
                raise Error(
                    f"param_space{path.replace('/', '.')}: {name} is a Python object, and the "
                    "stored trainable has only those of its search. Give a number, a string, a "
                    "list or a dict, and let the trainable pick the object by it."
                )
    return [{"keys": keys, "value": value} for keys, value in _leaves(config, [])]


def _leaves(values: Mapping[str, Any], keys: list[str]) -> Iterator[tuple[list[str], Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, [*keys, key])
        else:
            yield [*keys, key], value
