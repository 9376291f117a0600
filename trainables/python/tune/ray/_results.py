"""Ray's Result and ResultGrid, over what the engine's commands give."""

from __future__ import annotations

import functools
import json
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tune
from tune._driver.engine import ask
from tune.ray._checkpoint import Checkpoint
from tune.ray._errors import RayTaskError, notify, task_error
from tune.ray._trial import Naming, Trial, flattened, with_automatic_fields

if TYPE_CHECKING:
    import pandas

_Row = dict[str, Any]
# How many of a trial's last values each takes the mean of.
_AVERAGES = {"avg": 0, "last-5-avg": 5, "last-10-avg": 10}


def table(rows: list[_Row]) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(list(map(flattened, rows)))


def best_row(rows: list[_Row], metric: str, mode: str) -> _Row | None:
    if mode not in ("min", "max"):
        raise ValueError(f'mode is "min" or "max", not {mode!r}.')
    scored = [(value, row) for row in rows if (value := _number(row, metric)) is not None]
    return (max if mode == "max" else min)(scored, key=lambda each: each[0])[1] if scored else None


def _number(row: _Row, metric: str) -> float | None:
    value = row[metric] if metric in row else flattened(row).get(metric)
    return value if isinstance(value, (int, float)) and math.isfinite(value) else None


class Result:
    """A trial's last result and its latest checkpoint."""

    def __init__(self, trial: Trial, rows: list[_Row], status: dict[str, Any]) -> None:
        self.trial, self.rows = trial, rows
        self.path = trial.path
        self.error: RayTaskError | None = task_error(status["error"]) if status["error"] else None
        #: Each that is kept, with the result that it came with.
        self.best_checkpoints: list[tuple[Checkpoint, _Row]] = []
        for each in status["checkpoints"]:
            if each["training_iteration"] <= len(rows):
                row = rows[each["training_iteration"] - 1]
                row["checkpoint_dir_name"] = Path(each["path"]).name
                self.best_checkpoints.append((Checkpoint(each["path"]), row))
        self.checkpoint = self.best_checkpoints[-1][0] if self.best_checkpoints else None
        if rows and status["status"] == Trial.TERMINATED:
            rows[-1]["done"] = True
        self.metrics: _Row = (
            rows[-1] if rows else {"trial_id": trial.trial_id, "config": trial.config}
        )
        trial.status, trial.last_result, trial.checkpoint = (
            status["status"],
            self.metrics,
            self.checkpoint,
        )
        trial.error_file = str(Path(self.path, "error.txt")) if self.error else None

    @property
    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = self.metrics["config"]
        return config

    @functools.cached_property
    def metrics_dataframe(self) -> pandas.DataFrame:
        return table(self.rows)

    def get_best_checkpoint(self, metric: str, mode: str) -> Checkpoint:
        best = best_row([row for _, row in self.best_checkpoints], metric, mode)
        if best is None:
            raise RuntimeError(f'the trial has no checkpoint with a finite "{metric}".')
        return next(checkpoint for checkpoint, row in self.best_checkpoints if row is best)

    def __repr__(self) -> str:
        shown = {name: getattr(self, name) for name in ("error", "metrics", "path", "checkpoint")}
        return (
            "Result(\n"
            + "".join(f"  {k}={v!r},\n" for k, v in shown.items() if v is not None)
            + ")"
        )


class ResultGrid:
    def __init__(
        self, results: tune.Results, naming: Naming, metric: str | None, mode: str | None
    ) -> None:
        #: The same experiment in tune's own API, which can also confirm, retrain and save.
        self.native = results
        self.experiment_path = str(results.dir.parent)
        self.metric, self.mode = metric, mode
        rows: list[list[_Row]] = [[] for _ in results.trials]
        for row in map(results._convert, results._rows()):
            fields = {key: row[key] for key in ("training_iteration", "time_total_s", "config")}
            if row["trial"] < len(rows):  # a live run may have gone on
                rows[row["trial"]].append(
                    with_automatic_fields(
                        {**row["metrics"], **fields}, naming.trial_id(row["trial"])
                    )
                )
        self._results = [
            Result(
                Trial(naming, each.id, each.config, results.dir / "trials" / f"{each.id:05}"),
                rows[each.id],
                status,
            )
            for each, status in zip(results.trials, results._status["trials"])
        ]

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, index: int) -> Result:
        return self._results[index]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __repr__(self) -> str:
        return f"ResultGrid<{len(self)} trials, in {self.native.dir}>"

    @property
    def errors(self) -> list[RayTaskError]:
        return [each.error for each in self if each.error]

    @property
    def num_errors(self) -> int:
        return len(self.errors)

    @property
    def num_terminated(self) -> int:
        return sum(each.trial.status == Trial.TERMINATED for each in self)

    def get_best_result(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Result:
        """Under "last", trials that were stopped early compete only if none has completed."""
        if len(self) == 1:
            return self[0]
        metric, mode = metric or self.metric, mode or self.mode
        if not metric or mode not in ("min", "max"):
            raise ValueError('give a metric, and a mode of "min" or "max", here or in TuneConfig.')
        if scope in _AVERAGES:
            return self._best_on_average(metric, mode, _AVERAGES[scope])
        if scope not in ("all", "last"):
            raise ValueError(f"scope is one of {['all', 'last', *_AVERAGES]}, not {scope!r}.")
        options = (f"--metric={metric}", f"--mode={mode}", f"--scope={scope}", "--json")
        try:
            best = self[int(json.loads(ask("best", self.native.dir, *options))["trial"])]
        except tune.Error as error:
            raise RuntimeError(f"No best trial found: {error}") from None
        if scope == "last":
            self._mention_better_trial_out_of_time(best, metric, mode)
        return best

    def get_dataframe(
        self, filter_metric: str | None = None, filter_mode: str | None = None
    ) -> pandas.DataFrame:
        """A row for each trial: its last result, or its best by that metric."""
        rows = []
        for each in self:
            best = (
                best_row(each.rows, filter_metric, filter_mode)
                if filter_metric and filter_mode
                else None
            )
            rows += [{**(best or each.metrics), "logdir": each.trial.trial_id}] if each.rows else []
        return table(rows)

    def _mention_better_trial_out_of_time(self, best: Result, metric: str, mode: str) -> None:
        cut = [self[each.id] for each in self.native.trials if each.end_reason == "time_budget"]
        row = best_row([each.metrics for each in (best, *cut)], metric, mode)
        if row is not None and row is not best.metrics:
            notify(
                f"trial {row['trial_id']} has a better {metric}, but time_budget_s cut it short. "
                'To let it compete, call get_best_result(scope="all").'
            )

    def _best_on_average(self, metric: str, mode: str, count: int) -> Result:
        means = []
        for each in self:
            values = [
                flat[metric] for flat in map(flattened, each.rows) if flat.get(metric) is not None
            ]
            means += [{"mean": statistics.mean(values[-count:]), "result": each}] if values else []
        if (best := best_row(means, "mean", mode)) is None:
            raise RuntimeError(f'No best trial found: none has a finite "{metric}".')
        result: Result = best["result"]
        return result
