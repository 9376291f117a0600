"""The problems of the search benchmark. tune and its peers all get their curves from here."""

from __future__ import annotations

import functools
import json
import math
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from tools.benchmarks.search_functions import FAMILIES, Array, Config, Space

FUNCTIONS = {name: each for family in FAMILIES.values() for name, each in family.items()}


class Task(Protocol):
    @property
    def space(self) -> Space: ...
    @property
    def steps(self) -> int: ...

    def train(self, config: Config, luck: random.Random) -> tuple[Array, Array]:
        """The loss that a tuner sees at each step, and the regret that it truly stands for."""


def set_aside(families: Iterable[Iterable[str]]) -> set[str]:
    """The second of every three in each family. Look at their results only to confirm a change."""
    return {name for family in families for name in list(family)[1::3]}


class Table:
    """A file of learning curves. A config gets its nearest row, as from the `table` trainable.

    Regret is 0 at the table's best result, and 1 at the best result of its median row.
    """

    def __init__(self, file: Path) -> None:
        table = json.loads(file.read_text())
        sign = -1 if table["mode"] == "max" else 1
        self.space: Space = table["space"]
        self.steps = len(table["curves"][0])
        self.is_rl = "curves_by_seed" in table
        losses = sign * np.array(table["curves"], dtype=float)
        self._runs = (
            sign * np.array(table["curves_by_seed"], dtype=float)
            if self.is_rl
            else losses[:, None, :]
        )
        bests = np.where(np.isnan(losses), np.inf, losses).min(axis=1)
        self._regrets = (losses - bests.min()) / (np.median(bests) - bests.min())
        self._places = np.array([self._place(config) for config in table["configs"]])

    def row(self, config: Config) -> int:
        gaps = np.minimum(np.abs(self._places - self._place(config)), 1)
        return int((gaps**2).sum(axis=1).argmin())

    def train(self, config: Config, luck: random.Random) -> tuple[Array, Array]:
        row = self.row(config)
        return self._runs[row, luck.randrange(self._runs.shape[1])], self._regrets[row]

    def regret(self, config: Config, iteration: int) -> float:
        """Of the mean over the table's seeds. One that has no mean counts as the median row."""
        return float(np.nan_to_num(self._regrets[self.row(config), iteration - 1], nan=1))

    def _place(self, config: Config) -> list[float]:
        def on_axis(name: str, kind: Config) -> float:
            if name not in config:
                return -1
            if kind["type"] == "choice":
                return float(kind["values"].index(config[name]))
            scale = math.log if kind["log"] else float
            low, high = scale(kind["low"]), scale(kind["high"])
            return (scale(config[name]) - low) / (high - low)

        return [on_axis(name, kind) for name, kind in self.space.items()]


@functools.cache
def load_table(path: str) -> Table:
    return Table(Path(path))


def load_task(name: str) -> Task:
    """A function by its name, or a table by its path."""
    return FUNCTIONS[name] if name in FUNCTIONS else load_table(name)


class Scorecard:
    """Follows one search: after each step, the regret of the result that has looked best so far."""

    def __init__(self, task: Task, seed: int) -> None:
        self.regrets: list[float] = []
        self._task = task
        self._luck = random.Random(seed)
        self._curves: list[tuple[Array, Array]] = []
        self._best = (math.inf, 1.0)

    def begin(self, config: Config) -> list[float]:
        """The losses of the next trial. Trials count from 0."""
        self._curves.append(self._task.train(config, self._luck))
        return list(map(float, self._curves[-1][0]))

    def count(self, trial: int, step: int) -> None:
        losses, regrets = self._curves[trial]
        if losses[step] < self._best[0]:
            # A config that diverges with another seed has no mean, and counts as the median row.
            self._best = (float(losses[step]), float(np.nan_to_num(regrets[step], nan=1)))
        self.regrets.append(self._best[1])

    def halfway_and_end(self) -> list[float]:
        return [self.regrets[(len(self.regrets) - 1) // 2], self.regrets[-1]]
