"""An experiment's results, as the engine's commands give them."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tune._driver.engine import ask
from tune._driver.error import Error
from tune._objects import Objects

if TYPE_CHECKING:
    import pandas

_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Result:
    """One result of one trial."""

    #: The trial's id, which is its index in `Results.trials`.
    trial: int
    #: What this result was trained with. Under PBT that is only the last step of `schedule`.
    config: dict[str, Any]
    metrics: dict[str, Any]
    training_iteration: int
    #: The state at this result, for `tune.load`; or None if the trainable saves nothing.
    checkpoint: Path | None
    #: After a PBT exploit, the stretches that led here. Each has "trial", "first_iteration",
    #: "last_iteration" and "config". Otherwise it is empty.
    schedule: list[dict[str, Any]]


@dataclass(frozen=True)
class TrialResult:
    """How far one trial has got."""

    id: int
    status: Literal["PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR"]
    config: dict[str, Any]
    #: Its last result.
    metrics: dict[str, Any]
    training_iteration: int
    time_total_s: float
    #: The value of the metric that it is ranked by, and its place from 1; or None for both.
    score: float | None
    rank: int | None
    #: Its latest.
    checkpoint: Path | None
    #: The dict that its function returned after reporting.
    summary: dict[str, Any] | None
    #: Why it ended: "finished", "scheduler", "max_t" and so on.
    end_reason: str | None
    #: The cause and the traceback, if its status is "ERROR".
    error: str | None


class Results:
    """An experiment's results. In a notebook it displays as a table, with the report's plots.

    `trials` and `best()` are as they stood when it was made. All else reads the directory again.
    """

    def __init__(self, dir: Path, objects: Objects | None = None) -> None:
        #: The experiment's directory.
        self.dir = dir
        self._objects = objects or Objects(named={}, tuples=set(), keys={})
        # First, so that its trial is in the list even if the run is live.
        self._best: Result | None = None
        with contextlib.suppress(Error):
            self._best = self._ask_best()
        self._status = json.loads(ask("status", dir, "--json"))
        names = [field.name for field in fields(TrialResult)]
        #: Every trial, in the order of the ids.
        self.trials = [
            TrialResult(**self._convert({name: trial[name] for name in names}))
            for trial in self._status["trials"]
        ]

    def best(self, scope: Literal["all", "last"] | None = None) -> Result:
        """The best result, by the experiment's scope or the one given.

        "all" looks at every result, and "last" at each complete trial's final one. It raises
        `tune.Error` if no trial has a finite score.
        """
        if scope is not None:
            return self._ask_best("--scope", scope)
        return self._best or self._ask_best()

    def dataframe(self) -> pandas.DataFrame:
        """Every result, with the columns of `tune export`. Classes and functions are names."""
        try:
            import pandas
        except ImportError:
            raise Error("dataframe() needs pandas: pip install pandas") from None
        rows = list(map(json.loads, ask("export", self.dir, "--format=jsonl").splitlines()))
        columns = ["trial", "training_iteration", "time_total_s"]
        table = pandas.DataFrame(rows, columns=columns).join(
            pandas.DataFrame([_flat(row["config"], "config/") for row in rows])
        )
        metrics = pandas.DataFrame([_flat(_with_floats(row["metrics"])) for row in rows])
        return table.join(metrics.rename(columns={name: f"metrics/{name}" for name in table}))

    def __repr__(self) -> str:
        return f"<tune.Results: {self._caption()}>"

    def _repr_html_(self) -> str:
        import tempfile

        from tune._driver.markup import results_html

        with tempfile.TemporaryDirectory() as folder:
            ask("report", self.dir, "--out", page := Path(folder, "report.html"))
            return results_html(self._caption(), self._leaders(), page.read_text("utf-8"))

    def _ask_best(self, *options: str) -> Result:
        best = {"schedule": [], **json.loads(ask("best", self.dir, "--json", *options))}
        best["schedule"] = list(map(self._convert, best["schedule"]))
        return Result(**self._convert({field.name: best[field.name] for field in fields(Result)}))

    def _convert(self, record: dict[str, Any]) -> dict[str, Any]:
        converters: dict[str, Callable[[Any], object]] = {
            "config": self._objects.restore,
            "metrics": _with_floats,
            "summary": _with_floats,
            "checkpoint": lambda path: path and Path(path),
        }
        return {
            **record,
            **{key: converters[key](record[key]) for key in converters.keys() & record},
        }

    def _caption(self) -> str:
        counts = Counter(trial.status.lower() for trial in self.trials)
        text = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no trials"
        if self._best is not None:
            score = _brief(self.trials[self._best.trial].score)
            text += f"; best {self._status['metric']} {score}, from trial {self._best.trial}"
        return f"{text}; in {self.dir}"

    def _leaders(self) -> list[list[str]]:
        trials = self._status["trials"]
        leaders = sorted(trials, key=lambda trial: trial["rank"] or len(trials) + 1)[:_ROWS_SHOWN]
        configs = [_flat(trial["config"]) for trial in leaders]
        paths = sorted({path for config in configs for path in config})
        rows = [["trial", self._status["metric"], *paths, "iterations", "status"]]
        for trial, config in zip(leaders, configs):
            cells = [trial["id"], trial["score"], *map(config.get, paths)]
            rows.append([*map(_brief, cells), str(trial["training_iteration"]), trial["status"]])
        return rows


def open(dir: str | os.PathLike[str]) -> Results:
    """Reads an experiment's directory, also while it runs. It changes and unpickles nothing.

    So where a `choice` held classes or functions, the configs have their names.
    """
    return Results(Path(dir).absolute())


def _with_floats(value: Any) -> Any:
    """JSON spells the numbers that are not finite as strings."""
    if isinstance(value, dict):
        return {key: _with_floats(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if value in ("NaN", "Infinity", "-Infinity") else value


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By path. As in the CSV, a second value with the same path gets "#2"."""
    flat: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for path, value in _leaves(values, prefix):
        counts[path] += 1
        flat[path if counts[path] == 1 else f"{path}#{counts[path]}"] = value
    return flat


def _leaves(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    branches = {key: each for key, each in values.items() if isinstance(each, dict) and each}
    yield from ((prefix + key, each) for key, each in values.items() if key not in branches)
    for key, each in branches.items():
        yield from _leaves(each, f"{prefix}{key}/")


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "-" if value is None else str(value)[:80]
