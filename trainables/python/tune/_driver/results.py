"""An experiment's results, as the engine's commands give them."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from tune._driver.directory import free_sibling
from tune._driver.engine import ask, drive, run_options
from tune._driver.error import Error
from tune._driver.records import Confirmation, Finalist, Result, TrialResult
from tune._driver.reruns import changes_for, whole_number
from tune._driver.tables import brief, flat, front_rows, leader_rows
from tune._shared.metrics import with_floats
from tune._shared.objects import Objects

if TYPE_CHECKING:
    import pandas

_Record = TypeVar("_Record", Result, TrialResult, Finalist, Confirmation)


class Results:
    """An experiment's results. In a notebook it displays as a table, with the report's plots.

    `trials` and `best()` are as they stood when it was made. All else reads the directory again.
    """

    def __init__(self, dir: Path, objects: Objects | None = None, **options: Any) -> None:
        #: The experiment's directory.
        self.dir = dir
        # The cpus, gpus and quiet of the call that made it.
        self._options = {"cpus": None, "gpus": None, "quiet": False, **options}
        self._objects = objects or Objects(named={}, tuples=set(), keys={})
        # First, so that its trial is in the list even if the run is live.
        self._best: Result | list[Result] | None = None
        with contextlib.suppress(Error):
            self._best = self._ask_best()
        self._status = json.loads(ask("status", dir, "--json"))
        #: Every trial, in the order of the ids.
        self.trials = [self._make(TrialResult, trial) for trial in self._status["trials"]]

    def best(self, scope: Literal["all", "last"] | None = None) -> Result:
        """The best result, by the experiment's scope or the one given.

        "all" looks at every result, and "last" at each complete trial's final one. It raises
        `tune.Error` if no result has a finite score and meets the constraints, or if there are
        several objectives: see `front`.
        """
        best = self._best_by(scope)
        if isinstance(best, list):
            raise Error("with several objectives there is no one best result. Use front().")
        return best

    def front(self, scope: Literal["all", "last"] | None = None) -> list[Result]:
        """The Pareto front: the results that no other beats in one objective and loses to in none.

        They come from the best in the first objective to the worst. With one objective, it holds
        the best result. It raises `tune.Error` if no result meets the constraints.
        """
        best = self._best_by(scope)
        return list(best) if isinstance(best, list) else [best]

    def top(self, k: int, scope: Literal["all", "last"] | None = None) -> list[Result]:
        """The best result of each of the best `k` trials, best first."""
        command = ("best", str(self.dir), *(("--scope", scope) if scope else ()))
        found = json.loads(ask(*command, "--json", f"--top={whole_number('k', k)}"))
        return [self._result(each, command) for each in found["trials"]]

    def confirm(
        self,
        top: int | None = None,
        seeds: int | None = None,
        *,
        trials: Iterable[int] = (),
        **options: Any,
    ) -> Confirmation:
        """Trains the best `top` configs again on fresh seeds, to tell the best from the luckiest.

        It runs in the folder "confirm" of this experiment, and a further call goes on from there.

        Args:
            top: By default 5, or as in the last call.
            seeds: The most runs of each. Likewise.
            trials: The ids of the trials to confirm, in place of the best `top`.
            options: As in `tune.run`: `cpus`, `gpus`, `quiet`, `retry_errored`, and config keys
                such as `resources_per_trial`. By default they are the search's.
        """
        sizes = {"top": whole_number("top", top), "seeds": whole_number("seeds", seeds)}
        named = [whole_number("trials", each) for each in trials]
        self._run_again(
            {"command": "confirm", **sizes, "trials": named}, options, self.dir / "confirm"
        )
        found = json.loads(ask("status", self.dir, "--json"))["confirmation"]
        plain = {"metrics": {}, "feasible": True}
        finalists = [self._make(Finalist, {**plain, **each}) for each in found["trials"]]
        return self._make(Confirmation, {**found, "trials": finalists})

    def retrain(
        self,
        to: str | os.PathLike[str] | None = None,
        *,
        trial: int | None = None,
        iteration: int | None = None,
        **options: Any,
    ) -> Results:
        """Trains the winner afresh for as long as its best result took, with its PBT schedule.

            final = results.retrain(param_space={"data": "all"})
            final.best().save("model")

        Args:
            to: The directory of the new experiment, which resumes if it is there. By default it is
                a new one beside this.
            trial: By default the confirmed winner, or else the best.
            iteration: With several objectives, which of that trial's results on the front.
            options: As in `confirm`, and `param_space` and `stop`. A dict changes only the keys
                that it has.
        """
        out = free_sibling(self.dir, "retrain") if to is None else Path(to).expanduser().absolute()
        request = {"command": "retrain", "to": str(out), "trial": whole_number("trial", trial)}
        request["iteration"] = whole_number("iteration", iteration)
        return self._run_again(request, {"retry_errored": True, **options}, out)

    def dataframe(self) -> pandas.DataFrame:
        """Every result, with the columns of `tune export`. Classes and functions are names."""
        try:
            import pandas
        except ImportError:
            raise Error("dataframe() needs pandas: pip install pandas") from None
        rows = self._rows()
        columns = ["trial", "training_iteration", "time_total_s"]
        table = pandas.DataFrame(rows, columns=columns).join(
            pandas.DataFrame([flat(row["config"], "config/") for row in rows])
        )
        metrics = pandas.DataFrame([flat(with_floats(row["metrics"])) for row in rows])
        return table.join(metrics.rename(columns={name: f"metrics/{name}" for name in table}))

    def __repr__(self) -> str:
        return f"<tune.Results: {self._caption()}>"

    def _repr_html_(self) -> str:
        import tempfile

        from tune._driver.markup import results_html

        if isinstance(self._best, list):
            rows = front_rows(self._best, self._status["metric"])
        else:
            rows = leader_rows(self._status["trials"], self._first_metric())
        with tempfile.TemporaryDirectory() as folder:
            ask("report", self.dir, "--out", page := Path(folder, "report.html"))
            return results_html(self._caption(), rows, page.read_text("utf-8"))

    def _rows(self) -> list[dict[str, Any]]:
        return list(map(json.loads, ask("export", self.dir, "--format=jsonl").splitlines()))

    def _run_again(self, request: dict[str, Any], options: dict[str, Any], out: Path) -> Results:
        own = {name: options.pop(name, usual) for name, usual in self._options.items()}
        request = {**request, **run_options(**own), "dir": str(self.dir)}
        request["retry_errored"] = bool(options.pop("retry_errored", False))
        failure = drive({**request, "changes": changes_for(options, self._objects)})
        results = Results(out, self._objects, **own)
        raise_if_failed(results, failure)
        return results

    def _best_by(self, scope: str | None) -> Result | list[Result]:
        return self._ask_best("--scope", scope) if scope else self._best or self._ask_best()

    def _ask_best(self, *options: str) -> Result | list[Result]:
        command = ("best", str(self.dir), *options)
        found = json.loads(ask(*command, "--json"))
        if "trials" in found:
            return [self._result(each, command) for each in found["trials"]]
        return self._result(found, command)

    def _first_metric(self) -> str:
        metric = self._status["metric"]
        return str(metric[0] if isinstance(metric, list) else metric)

    def _result(self, best: dict[str, Any], command: tuple[str, ...]) -> Result:
        schedule = list(map(self._convert, best.get("schedule", [])))
        return self._make(Result, {**best, "schedule": schedule, "_command": command})

    def _make(self, kind: type[_Record], record: dict[str, Any]) -> _Record:
        return kind(**self._convert({each.name: record[each.name] for each in fields(kind)}))

    def _convert(self, record: dict[str, Any]) -> dict[str, Any]:
        converters: dict[str, Callable[[Any], object]] = {
            "config": self._objects.restore,
            "metrics": with_floats,
            "summary": with_floats,
            "checkpoint": lambda path: path and Path(path),
        }
        return {
            **record,
            **{key: converters[key](record[key]) for key in converters.keys() & record},
        }

    def _caption(self) -> str:
        counts = Counter(trial.status.lower() for trial in self.trials)
        text = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no trials"
        if isinstance(self._best, list):
            text += f"; {len(self._best)} on the Pareto front"
        elif self._best is not None:
            score = brief(self.trials[self._best.trial].score)
            text += f"; best {self._first_metric()} {score}, from trial {self._best.trial}"
        return f"{text}; in {self.dir}"


def open(dir: str | os.PathLike[str]) -> Results:
    """Reads an experiment's directory, also while it runs. It changes and unpickles nothing.

    So where a `choice` held classes or functions, the configs have their names.
    """
    return Results(Path(dir).absolute())


def first_traceback(results: Results) -> str:
    failed = next((trial for trial in results.trials if trial.error), None)
    return f"\n\nTrial {failed.id} in {results.dir} failed with {failed.error}" if failed else ""


def raise_if_failed(results: Results, failure: str) -> None:
    """`failure` is the engine's reason for ending the run, or ""."""
    if failure or (results.trials and all(trial.error for trial in results.trials)):
        raise Error(f"{failure or 'every trial failed.'}{first_traceback(results)}")
