"""Configs and metrics as the rows of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tune._driver.records import Result

_ROWS_SHOWN = 10


def leader_rows(trials: list[dict[str, Any]], metric: str) -> list[list[str]]:
    """A heading and the best trials. `trials` are those of `tune status --json`."""
    leaders = sorted(trials, key=lambda trial: trial["rank"] or len(trials) + 1)[:_ROWS_SHOWN]
    configs = [flat(trial["config"]) for trial in leaders]
    paths = sorted({path for config in configs for path in config})
    rows = [["trial", metric, *paths, "iterations", "status"]]
    for trial, config in zip(leaders, configs):
        cells = [trial["id"], trial["score"], *map(config.get, paths)]
        rows.append([*map(brief, cells), str(trial["training_iteration"]), trial["status"]])
    return rows


def front_rows(front: list[Result], metrics: list[str]) -> list[list[str]]:
    """A heading and an even sample of the Pareto front."""
    paths = sorted({path for each in front for path in flat(each.config)})
    rows = [["trial", "iteration", *metrics, *paths]]
    for each in front[:: 1 + (len(front) - 1) // (2 * _ROWS_SHOWN)]:
        values = [*map(flat(each.metrics).get, metrics), *map(flat(each.config).get, paths)]
        rows.append(list(map(brief, [each.trial, each.training_iteration, *values])))
    return rows


def flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By path. As in the CSV, a second value with the same path gets "#2"."""
    cells: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for path, value in _leaves(values, prefix):
        counts[path] += 1
        cells[path if counts[path] == 1 else f"{path}#{counts[path]}"] = value
    return cells


def _leaves(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    branches = {key: each for key, each in values.items() if isinstance(each, dict) and each}
    yield from ((prefix + key, each) for key, each in values.items() if key not in branches)
    for key, each in branches.items():
        yield from _leaves(each, f"{prefix}{key}/")


def brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "-" if value is None else str(value)[:80]
