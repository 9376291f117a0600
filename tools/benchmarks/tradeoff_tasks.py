"""The problems with several objectives. tune and Optuna both get their values from here."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import moocore
import numpy as np

from tools.benchmarks.search_functions import Array, Config, Space, reals
from tools.benchmarks.search_tasks import load_table


@dataclass(frozen=True)
class Tradeoff:
    """Every objective is minimised. A constraint holds where its value is at most 0."""

    space: Space
    #: A row for each step: the objectives, and then the constraints.
    train: Callable[[Config], Array]
    reference: Array
    greatest_hypervolume: float
    constraints: int = 0
    steps: int = 1

    def gap(self, rows: Array) -> float:
        """The share of the greatest hypervolume that these results leave uncovered."""
        objectives, constraints = np.hsplit(rows, [len(self.reference)])
        feasible = objectives[(constraints <= 0).all(axis=1)]
        covered = moocore.hypervolume(feasible, ref=self.reference) if len(feasible) else 0
        return 1 - covered / self.greatest_hypervolume


def branin_currin(x: Array) -> list[float]:
    u, v = 15 * x[0] - 5, 15 * x[1]
    bowl = (v - 5.1 * u**2 / (4 * math.pi**2) + 5 * u / math.pi - 6) ** 2
    branin = bowl + 10 * (1 - 1 / (8 * math.pi)) * math.cos(u) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], x[0]) / np.polyval([100, 500, 4, 20], x[0])
    return [branin, (1 - math.exp(-1 / max(2 * x[1], 1e-12))) * float(ratio)]


def zdt1(x: Array) -> list[float]:
    g = 1 + 9 * x[1:].mean()
    return [x[0], g * (1 - math.sqrt(x[0] / g))]


def dtlz2(x: Array) -> list[float]:
    radius = 1 + ((x[1:] - 0.5) ** 2).sum()
    return [radius * math.cos(x[0] * math.pi / 2), radius * math.sin(x[0] * math.pi / 2)]


def c2_dtlz2(x: Array) -> list[float]:
    """Feasible within 0.2 of the front's two ends and of its middle."""
    centres = np.array([[1, 0], [0, 1], [math.sqrt(0.5)] * 2])
    return [*dtlz2(x), ((centres - dtlz2(x)) ** 2).sum(axis=1).min() - 0.2**2]


def _function(
    values: Callable[[Array], list[float]],
    axes: int,
    reference: tuple[float, float],
    greatest: float,
    constraints: int = 0,
) -> Tradeoff:
    space = reals(axes)

    def train(config: Config) -> Array:
        return np.array([values(np.array([config[name] for name in space]))])

    return Tradeoff(space, train, np.array(reference), greatest, constraints)


FUNCTIONS = {
    "Branin-Currin": _function(branin_currin, 2, (18, 6), 59.360119),
    "ZDT1": _function(zdt1, 6, (11, 11), 120 + 2 / 3),
    "DTLZ2": _function(dtlz2, 6, (1.1, 1.1), 1.21 - math.pi / 4),
    "C2-DTLZ2": _function(c2_dtlz2, 6, (1.1, 1.1), 0.399641, constraints=1),
}


def _table(path: str) -> Tradeoff:
    """The reference point lies a tenth of the true front's extent beyond its worst values."""
    table, raw = load_table(path), json.loads(Path(path).read_text())
    sign = {"min": 1, "max": -1}
    curves = sign[raw["mode"]] * np.array(raw["curves"], dtype=float)
    others = [
        np.broadcast_to(sign[each["mode"]] * np.array(each["values"])[:, None], curves.shape)
        for each in raw["other_metrics"].values()
    ]
    rows = np.stack([curves, *others], axis=2)
    front = moocore.filter_dominated(rows.min(axis=1))
    reference = front.max(axis=0) + np.ptp(front, axis=0) / 10
    return Tradeoff(
        table.space,
        lambda config: rows[table.row(config)],
        reference,
        moocore.hypervolume(front, ref=reference),
        steps=table.steps,
    )


@functools.cache
def load_tradeoff(name: str) -> Tradeoff:
    """A function by its name, or a table by its path."""
    return FUNCTIONS[name] if name in FUNCTIONS else _table(name)
