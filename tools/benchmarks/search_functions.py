"""The test functions of the search benchmark, by family. Each has a least value of 0."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Config = Mapping[str, Any]
# Each parameter as the tables describe theirs: type, low, high, log, values, when.
Space = Mapping[str, Mapping[str, Any]]


def draw(space: Space, luck: random.Random) -> Config:
    config: dict[str, Any] = {}
    for name, kind in space.items():
        if any(config.get(parent) != value for parent, value in kind.get("when", {}).items()):
            continue
        if kind["type"] == "choice":
            config[name] = luck.choice(kind["values"])
        else:
            scale, back = (math.log, math.exp) if kind["log"] else (float, float)
            value = back(luck.uniform(scale(kind["low"]), scale(kind["high"])))
            config[name] = round(value) if kind["type"] == "int" else value
    return config


@dataclass
class Function:
    """Regret is 0 at the optimum, and 1 at the median of the configs that do not fail."""

    space: Space
    loss: Callable[[Config], float]
    #: The deviation of what a tuner sees, in units of regret.
    noise: float = 0
    steps: int = 1

    @functools.cached_property
    def _median(self) -> float:
        luck = random.Random(0)
        return float(np.nanmedian([self.loss(draw(self.space, luck)) for _ in range(501)]))

    def train(self, config: Config, luck: random.Random) -> tuple[Array, Array]:
        loss = np.array([self.loss(config)])
        return loss + luck.gauss(0, self.noise * self._median), loss / self._median


def branin(x: Array) -> float:
    a, b = 15 * x[0] - 5, 15 * x[1]
    valley = b - 5.1 / (4 * math.pi**2) * a**2 + 5 / math.pi * a - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * math.pi)) * (math.cos(a) + 1))


def _wells(x: Array, slopes: list[list[float]], centres: list[list[int]]) -> float:
    distances = (np.array(slopes) * (x - np.array(centres) / 1e4) ** 2).sum(axis=1)
    return float(np.dot([1, 1.2, 3, 3.2], np.exp(-distances)))


def hartmann3(x: Array) -> float:
    slopes = [[3.0, 10, 30], [0.1, 10, 35], [3.0, 10, 30], [0.1, 10, 35]]
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return 3.8627797873327 - _wells(x, slopes, centres)


def hartmann6(x: Array) -> float:
    slopes = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return 3.322368011415515 - _wells(x, slopes, centres)


def camel(x: Array) -> float:
    a, b = 4 * x[0] - 2, 2 * x[1] - 1
    return float((4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2 + 1.03162845349)


def rosenbrock(x: Array) -> float:
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def ackley(x: Array) -> float:
    bowl = 20 * math.exp(-0.2 * math.sqrt((x**2).mean()))
    return 20 + math.e - bowl - math.exp(np.cos(2 * math.pi * x).mean())


def levy(x: Array) -> float:
    w = 1 + (x - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(math.pi * w[:-1] + 1) ** 2)).sum()
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return float(math.sin(math.pi * w[0]) ** 2 + middle + last)


def styblinski_tang(x: Array) -> float:
    return float(((x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142).sum())


def ellipsoid(x: Array, *centre: float) -> float:
    """Its axes are askew, since it squares the running sums of the gaps."""
    return float((np.cumsum(x - centre) ** 2).sum())


def reals(count: int, low: float = 0, high: float = 1, name: str = "x", **more: Any) -> Space:
    kind = {"type": "float", "low": low, "high": high, "log": False, **more}
    return {f"{name}{axis}": kind for axis in range(count)}


def integers(count: int, low: int, high: int, **more: Any) -> Space:
    return reals(count, low, high, "n", type="int", **more)


def choices(*sizes: int) -> Space:
    return {f"c{i}": {"type": "choice", "values": list(range(n))} for i, n in enumerate(sizes)}


def vector(config: Config, *names: str) -> Array:
    """The parameters whose names begin with one of `names`, by default "x"."""
    return np.array([config[key] for key in sorted(config) if key.startswith(names or "x")], float)


def over(space: Space, at: Callable[[Array], float], noise: float = 0) -> Function:
    return Function(space, lambda config: at(vector(config, "n", "x")), noise)


def branches(*options: tuple[int, Callable[[Array], float]]) -> Function:
    """A choice, in which each option has so many reals of its own."""
    space = dict(choices(len(options)))
    for index, (count, _) in enumerate(options):
        space |= reals(count, name=f"x{index}_", when={"c0": index})
    return Function(space, lambda config: options[config["c0"]][1](vector(config)))


def failing(function: Function, where: Callable[[Array], Any]) -> Function:
    return Function(function.space, lambda c: math.nan if where(vector(c)) else function.loss(c))


def _shifted_bowl(config: Config) -> float:
    centre = [0.2, 0.7, 0.45, 0.9, 0.3][config["c0"]]
    offsets = [0.3, 0, 0.1, 0.5, 0.2][config["c0"]] + [0.15, 0.4, 0][config["c1"]]
    return offsets + ellipsoid(vector(config), centre, 0.6, 0.25)


def _scaled_branin(config: Config) -> float:
    scale, offset = [(1, 4), (2, 1), (0.5, 9), (1.5, 0)][config["c0"]]
    return scale * branin(vector(config)) + offset + [3, 0, 12, 6][config["c1"]]


def _many_choices(config: Config) -> float:
    misses = [(3 * config[f"c{i}"] + i + 1) % 4 / (2 + i) for i in range(6)]
    return float(sum(misses) + misses[0] * misses[1] + ellipsoid(vector(config), 0.8, 0.35))


# The second of every three in a family is set aside: see `search_tasks.set_aside`.
FAMILIES: dict[str, dict[str, Function]] = {
    "smooth": {
        "Branin": over(reals(2), branin),
        "Levy-5": over(reals(5, -10, 6), levy),
        "Hartmann-6": over(reals(6), hartmann6),
        "Rosenbrock-4": over(reals(4, -2, 2), rosenbrock),
        "Styblinski-Tang-4": over(reals(4, -5, 5), styblinski_tang),
        "Ackley-5": over(reals(5, -15, 30), ackley),
    },
    "edges and corners": {
        "a slope to a corner": over(
            reals(6), lambda x: float(abs(x - [0, 1, 1, 0, 1, 0]) @ 2.0 ** np.arange(6))
        ),
        "Rosenbrock-3 at a corner": over(reals(3, -1.5, 1), rosenbrock),
        "an ellipsoid at an edge": over(reals(5), lambda x: ellipsoid(x, 1, 0.3, 0, 0.6, 0.95)),
    },
    "useless parameters": {
        "Branin in 10": over(reals(10), lambda x: branin(x[[2, 7]])),
        "Hartmann-3 in 12": over(reals(12), lambda x: hartmann3(x[[1, 5, 10]])),
        "Levy-3 in 16": over(reals(16, -4, 10), lambda x: levy(x[[0, 6, 13]])),
    },
    "integers": {
        "an ellipsoid, 3 integers": over(
            {**integers(3, 1, 64, log=True), **reals(2, 0, 4)},
            lambda x: ellipsoid(np.r_[np.log(x[:3] / [3, 48, 12]), x[3:]], 0, 0, 0, 1, 3.3),
        ),
        "Ackley-4, 2 integers": over({**integers(2, -3, 9), **reals(2, -8, 3)}, ackley),
        "Rosenbrock-4, 2 integers": over({**integers(2, -3, 3), **reals(2, -2, 2)}, rosenbrock),
    },
    "categories": {
        "a bowl that options move": Function({**choices(5, 3), **reals(3)}, _shifted_bowl),
        "Branin that options scale": Function({**choices(4, 4), **reals(2)}, _scaled_branin),
        "six choices": Function({**choices(*[4] * 6), **reals(2)}, _many_choices),
    },
    "conditions": {
        "a flat option": branches(
            (1, lambda _: 0.1), (3, lambda x: 2 * ellipsoid(x, 0.8, 0.15, 0.7))
        ),
        "three models": branches(
            (1, lambda x: 0.6 + (x[0] - 0.4) ** 2), (2, lambda x: 0.3 + camel(x)), (3, hartmann3)
        ),
        "four models": branches(
            (2, lambda x: 0.2 + branin(x) / 50),
            (4, lambda x: ellipsoid(x, 0.3, 0.8, 0.1, 0.6)),
            (1, lambda x: 0.5 + x[0]),
            (3, lambda x: 0.1 + levy(8 * x - 2)),
        ),
    },
    "noise": {
        "noisy Hartmann-3": over(reals(3), hartmann3, noise=0.05),
        "noisy camel in 4": over(reals(4), camel, noise=0.1),
        "a noisy ellipsoid": over(
            reals(6), lambda x: ellipsoid(x, 0.2, 0.8, 0.6, 0.1, 0.4, 0.9), noise=0.03
        ),
    },
    "regions that fail": {
        "a cliff by the optimum": failing(
            over(reals(4), lambda x: ellipsoid(x, 0.62, 0.3, 0.8, 0.4)), lambda x: x[0] > 0.65
        ),
        "Hartmann-3, half failing": failing(over(reals(3), hartmann3), lambda x: x[:2].sum() > 0.9),
        "Branin within a ring": failing(
            over(reals(2), branin), lambda x: ((x - 0.5) ** 2).sum() > 0.16
        ),
    },
}
