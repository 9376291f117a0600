"""The requests behind `Results.confirm` and `Results.retrain`."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tune._driver.config import to_json
from tune._driver.error import Error
from tune._worker.objects import Objects


@dataclass(frozen=True)
class Finalist:
    """How one of the best configs did on fresh seeds."""

    #: Its id in the search.
    trial: int
    config: dict[str, Any]
    #: Each run was scored here, where its best result in the search was.
    training_iteration: int
    search_score: float
    #: How many runs count, and the metric of each; None for one that failed or diverged.
    runs: int
    scores: list[float | None]
    #: Of the finite scores.
    mean: float | None
    standard_error: float | None
    #: Whether it was so far behind that it got no further seeds.
    dropped: bool
    #: With several objectives or constraints: the "mean" and "standard_error" of each metric.
    metrics: dict[str, dict[str, float | None]]
    #: Whether those means meet the constraints.
    feasible: bool


@dataclass(frozen=True)
class Confirmation:
    """What `Results.confirm` has found."""

    #: The trial with the best mean, or None if no run had a finite score. Its means meet the
    #: constraints, and with several objectives they dominate those of all the others.
    winner: int | None
    #: The trials whose means are on the Pareto front. With one objective, that is the winner.
    front: list[int]
    #: Whether its lead is too large to be luck.
    decided: bool
    #: The same in plain words.
    verdict: str
    #: Best first.
    trials: list[Finalist]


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
