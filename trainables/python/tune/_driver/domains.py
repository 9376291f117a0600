"""The domains of a search space. Each returns the dict that a JSON config would have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tune._driver.error import Error

Domain = dict[str, list[Any]]


def uniform(low: float, high: float) -> Domain:
    """A float between `low` and `high`."""
    return {"uniform": [low, high]}


def loguniform(low: float, high: float) -> Domain:
    """A float between `low` and `high`, with each decade equally likely."""
    return {"loguniform": [low, high]}


def quniform(low: float, high: float, step: float) -> Domain:
    """A float that is a multiple of `step`, from `low` to `high` inclusive."""
    return {"quniform": [low, high, step]}


def qloguniform(low: float, high: float, step: float) -> Domain:
    """Like `quniform`, on a log scale."""
    return {"qloguniform": [low, high, step]}


def randint(low: int, high: int) -> Domain:
    """An integer from `low` up to, but not including, `high`."""
    return {"randint": [low, high]}


def lograndint(low: int, high: int) -> Domain:
    """Like `randint`, on a log scale."""
    return {"lograndint": [low, high]}


def qrandint(low: int, high: int, step: int) -> Domain:
    """An integer that is a multiple of `step`, from `low` to `high` inclusive."""
    return {"qrandint": [low, high, step]}


def qlograndint(low: int, high: int, step: int) -> Domain:
    """Like `qrandint`, on a log scale."""
    return {"qlograndint": [low, high, step]}


def randn(mean: float = 0.0, deviation: float = 1.0) -> Domain:
    """A normally distributed float."""
    return {"randn": [mean, deviation]}


def qrandn(mean: float, deviation: float, step: float) -> Domain:
    """Like `randn`, rounded to a multiple of `step`."""
    return {"qrandn": [mean, deviation, step]}


def choice(options: Iterable[Any]) -> Domain:
    """One of the options, at random. They may be classes, functions or other domains too."""
    return {"choice": _as_list(options)}


def grid_search(options: Iterable[Any]) -> Domain:
    """Each of the options, with every combination of the other grids."""
    return {"grid_search": _as_list(options)}


def _as_list(options: Iterable[Any]) -> list[Any]:
    if isinstance(options, (str, Mapping)) or not isinstance(options, Iterable):
        raise Error(f"the options of a choice or a grid are a list, not {options!r}.")
    # A set's order differs between processes, and a resume needs the same.
    return sorted(options, key=repr) if isinstance(options, (set, frozenset)) else list(options)


#: Those whose lists are numbers that describe a range.
RANGES = {
    each.__name__
    for each in (
        uniform,
        loguniform,
        quniform,
        qloguniform,
        randint,
        lograndint,
        qrandint,
        qlograndint,
        randn,
        qrandn,
    )
}
