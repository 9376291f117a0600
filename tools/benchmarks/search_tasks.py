"""The problems of the search benchmark. tune and Optuna both get their curves from here."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Each parameter as the tables describe theirs: type, low, high, log, values, when.
Space = Mapping[str, Mapping[str, Any]]


class Task(Protocol):
    @property
    def space(self) -> Space: ...
    @property
    def steps(self) -> int: ...

    def train(self, config: Mapping[str, Any], luck: random.Random) -> tuple[Array, Array]:
        """The loss that a tuner sees at each step, and the regret that it truly stands for."""


@dataclass(frozen=True)
class Function:
    bounds: Sequence[tuple[float, float]]
    optimum: float
    at: Callable[[Array], float]
    steps: int = 1

    @property
    def space(self) -> Space:
        return {
            f"x{axis}": {"type": "float", "low": low, "high": high, "log": False}
            for axis, (low, high) in enumerate(self.bounds)
        }

    def train(self, config: Mapping[str, Any], luck: random.Random) -> tuple[Array, Array]:
        loss = np.array([self.at(np.array([config[name] for name in self.space]))])
        return loss, loss - self.optimum


def branin(x: Array) -> float:
    valley = x[1] - 5.1 / (4 * math.pi**2) * x[0] ** 2 + 5 / math.pi * x[0] - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10)


def hartmann(x: Array) -> float:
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
    distances = (np.array(slopes) * (x - np.array(centres) / 1e4) ** 2).sum(axis=1)
    return -float(np.dot([1, 1.2, 3, 3.2], np.exp(-distances)))


def rosenbrock(x: Array) -> float:
    return float((100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())


def ackley(x: Array) -> float:
    bowl = 20 * math.exp(-0.2 * math.sqrt((x**2).mean()))
    return 20 + math.e - bowl - math.exp(np.cos(2 * math.pi * x).mean())


FUNCTIONS = {
    "Branin": Function([(-5, 10), (0, 15)], 5 / (4 * math.pi), branin),
    "Hartmann-6": Function([(0, 1)] * 6, -3.322368011415515, hartmann),
    "Rosenbrock-4": Function([(-2, 2)] * 4, 0, rosenbrock),
    "Ackley-5": Function([(-15, 30)] * 5, 0, ackley),
}


class Table:
    """A file of learning curves. A config gets its nearest row, as from the `table` trainable.

    Regret is 0 at the table's best result, and 1 at the best result of its median row.
    """

    def __init__(self, file: Path) -> None:
        table = json.loads(file.read_text())
        sign = -1 if table["mode"] == "max" else 1
        self.space: Space = table["space"]
        self.steps = len(table["curves"][0])
        self.is_noisy = "curves_by_seed" in table
        losses = sign * np.array(table["curves"], dtype=float)
        self._runs = (
            sign * np.array(table["curves_by_seed"], dtype=float)
            if self.is_noisy
            else losses[:, None, :]
        )
        bests = np.where(np.isnan(losses), np.inf, losses).min(axis=1)
        self._regrets = (losses - bests.min()) / (np.median(bests) - bests.min())
        self._places = np.array([self._place(config) for config in table["configs"]])

    def row(self, config: Mapping[str, Any]) -> int:
        gaps = np.minimum(np.abs(self._places - self._place(config)), 1)
        return int((gaps**2).sum(axis=1).argmin())

    def train(self, config: Mapping[str, Any], luck: random.Random) -> tuple[Array, Array]:
        row = self.row(config)
        return self._runs[row, luck.randrange(self._runs.shape[1])], self._regrets[row]

    def _place(self, config: Mapping[str, Any]) -> list[float]:
        def on_axis(name: str, kind: Mapping[str, Any]) -> float:
            if name not in config:
                return -1
            if kind["type"] == "choice":
                return float(kind["values"].index(config[name]))
            scale = math.log if kind["log"] else float
            low, high = scale(kind["low"]), scale(kind["high"])
            return (scale(config[name]) - low) / (high - low)

        return [on_axis(name, kind) for name, kind in self.space.items()]


def load_task(name: str) -> Task:
    """A function by its name, or a table by its path."""
    return FUNCTIONS[name] if name in FUNCTIONS else Table(Path(name))


class Scorecard:
    """Follows one search: after each step, the regret of the result that has looked best so far."""

    def __init__(self, task: Task, seed: int) -> None:
        self.regrets: list[float] = []
        self._task = task
        self._luck = random.Random(seed)
        self._curves: list[tuple[Array, Array]] = []
        self._best = (math.inf, math.inf)

    def begin(self, config: Mapping[str, Any]) -> list[float]:
        """The losses of the next trial. Trials count from 0."""
        self._curves.append(self._task.train(config, self._luck))
        return list(map(float, self._curves[-1][0]))

    def count(self, trial: int, step: int) -> None:
        losses, regrets = self._curves[trial]
        if losses[step] < self._best[0]:
            self._best = (float(losses[step]), float(regrets[step]))
        self.regrets.append(self._best[1])
