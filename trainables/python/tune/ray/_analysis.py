"""What Ray's `tune.run` returns."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tune.ray._checkpoint import Checkpoint
from tune.ray._results import Result, ResultGrid, table
from tune.ray._storage import open_results
from tune.ray._trial import Trial

if TYPE_CHECKING:
    import pandas


class ExperimentAnalysis:
    def __init__(
        self,
        experiment_checkpoint_path: ResultGrid | str | os.PathLike[str],
        *,
        default_metric: str | None = None,
        default_mode: str | None = None,
    ) -> None:
        source = experiment_checkpoint_path
        self._grid = source if isinstance(source, ResultGrid) else open_results(source)
        self.default_metric = default_metric or self._grid.metric
        self.default_mode = default_mode or self._grid.mode
        self.experiment_path = self._grid.experiment_path
        self.trials = [each.trial for each in self._grid]

    def get_best_trial(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Trial | None:
        try:
            return self._best(metric, mode, scope).trial
        except RuntimeError:
            return None

    def get_best_config(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> dict[str, Any] | None:
        trial = self.get_best_trial(metric, mode, scope)
        return None if trial is None else self._result_of(trial).config

    def get_best_checkpoint(
        self, trial: Trial, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        result = self._result_of(trial)
        if not result.best_checkpoints:
            return None
        metric = metric or self.default_metric or "training_iteration"
        return result.get_best_checkpoint(metric, mode or self.default_mode or "max")

    def get_last_checkpoint(
        self, trial: Trial | None = None, metric: str = "training_iteration", mode: str = "max"
    ) -> Checkpoint | None:
        return (self._best(metric, mode) if trial is None else self._result_of(trial)).checkpoint

    def get_all_configs(self, prefix: bool = False) -> dict[str, dict[str, Any]]:
        return {each.trial_id: each.config for each in self.trials}

    def dataframe(self, metric: str | None = None, mode: str | None = None) -> pandas.DataFrame:
        return self._grid.get_dataframe(metric, mode)

    @property
    def best_trial(self) -> Trial:
        return self._best().trial

    @property
    def best_config(self) -> dict[str, Any]:
        return self._best().config

    @property
    def best_result(self) -> dict[str, Any]:
        return self._best().metrics

    @property
    def best_path(self) -> str:
        return self._best().path

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        return self.get_best_checkpoint(self.best_trial)

    @property
    def best_dataframe(self) -> pandas.DataFrame:
        return self._best().metrics_dataframe

    @property
    def best_result_df(self) -> pandas.DataFrame:
        return table([self.best_result]).set_index("trial_id")

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        return {each.trial_id: each.last_result for each in self.trials}

    @property
    def results_df(self) -> pandas.DataFrame:
        return table(list(self.results.values())).set_index("trial_id")

    @property
    def trial_dataframes(self) -> dict[str, pandas.DataFrame]:
        return {each.trial.trial_id: each.metrics_dataframe for each in self._grid}

    def _best(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> Result:
        return self._grid.get_best_result(
            metric or self.default_metric, mode or self.default_mode, scope
        )

    def _result_of(self, trial: Trial) -> Result:
        return self._grid[self.trials.index(trial)]
