"""Ray's domains, and their translation into tune's."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from typing import Any

from tune._driver import domains
from tune._driver.sampling import sample_from
from tune.ray._errors import refuse

__all__ = ["Domain", "grid_search", "native_space", "sample_from"]

grid_search = domains.grid_search


class Domain:
    """`arguments` are those of tune's domain of that `kind`."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self.kind, self.arguments = kind, arguments

    def __repr__(self) -> str:
        return f"{self.kind}{self.arguments!r}"

    def sample(self, config: object = None, size: int = 1) -> Any:
        """For a script's own use, as inside `sample_from`. The engine draws for the search."""
        if size != 1:
            return [self.sample() for _ in range(size)]
        if self.kind == "choice":
            return random.choice(self.arguments)
        low, high, *step = self.arguments
        is_whole = self.kind.endswith("int")
        high += 1 if is_whole and step else 0
        if self.kind.endswith("randn"):
            value = random.gauss(low, high)
        elif "log" in self.kind:
            value = math.exp(random.uniform(math.log(low), math.log(high)))
        else:
            value = random.uniform(low, high)
        value = min(math.floor(value), high - 1) if is_whole else value
        return round(value / step[0]) * step[0] if step else value


def uniform(lower: float, upper: float) -> Domain:
    return Domain("uniform", lower, upper)


def quniform(lower: float, upper: float, q: float) -> Domain:
    return Domain("quniform", lower, upper, q)


def loguniform(lower: float, upper: float, base: float = 10) -> Domain:
    """The base makes no difference, here and below."""
    return Domain("loguniform", lower, upper)


def qloguniform(lower: float, upper: float, q: float, base: float = 10) -> Domain:
    return Domain("qloguniform", lower, upper, q)


def randint(lower: int, upper: int) -> Domain:
    return Domain("randint", lower, upper)


def qrandint(lower: int, upper: int, q: int = 1) -> Domain:
    """With a step of 1, Ray leaves `upper` out."""
    return randint(lower, upper) if q == 1 else Domain("qrandint", lower, upper, q)


def lograndint(lower: int, upper: int, base: float = 10) -> Domain:
    return Domain("lograndint", lower, upper)


def qlograndint(lower: int, upper: int, q: int, base: float = 10) -> Domain:
    return lograndint(lower, upper) if q == 1 else Domain("qlograndint", lower, upper, q)


def randn(mean: float = 0.0, sd: float = 1.0) -> Domain:
    return Domain("randn", mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Domain:
    return Domain("qrandn", mean, sd, q)


def choice(categories: Iterable[Any]) -> Domain:
    return Domain("choice", *domains.choice(categories)["choice"])


def native_space(value: Any) -> Any:
    if isinstance(value, Domain):
        return {value.kind: native_space(list(value.arguments))}
    if type(value) is dict:
        return {key: native_space(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(native_space, value))
    if type(value).__module__.startswith("ray."):
        refuse(f"Ray's own {type(value).__name__}", "Import tune.ray before ray.")
    return value
