"""Ray's two ways to start a run: `Tuner` and `tune.run`."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

import tune
from tune.ray import _storage
from tune.ray._analysis import ExperimentAnalysis
from tune.ray._configs import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from tune.ray._errors import TuneError, refuse, refuse_given
from tune.ray._experiment import Experiment
from tune.ray._results import ResultGrid
from tune.ray._wrapping import Wrapped, with_resources, wrapped


def _trainable_for(trainable: Any, param_space: dict[str, Any]) -> Wrapped:
    is_trainer = hasattr(trainable, "as_trainable")
    return wrapped(trainable.as_trainable(param_space) if is_trainer else trainable)


class Tuner:
    def __init__(
        self,
        trainable: Any,
        *,
        param_space: dict[str, Any] | None = None,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
    ) -> None:
        space = dict(param_space or {})
        run_config = run_config or getattr(trainable, "run_config", None) or RunConfig()
        self._trainable = _trainable_for(trainable, space)
        self._experiment = Experiment(space, tune_config or TuneConfig(), run_config)
        # The latest run, and whether `fit` is to go on with it.
        self._dir: Path | None = None
        self._is_restored = self._retries_errored = False

    @classmethod
    def can_restore(cls, path: str | os.PathLike[str], storage_filesystem: Any = None) -> bool:
        return _storage.latest_run(path) is not None

    @classmethod
    def restore(
        cls,
        path: str | os.PathLike[str],
        trainable: Any,
        resume_unfinished: bool = True,
        resume_errored: bool = False,
        restart_errored: bool = False,
        param_space: dict[str, Any] | None = None,
        storage_filesystem: Any = None,
    ) -> Tuner:
        """It unpickles the stored arguments, so use it only on a directory that you trust."""
        refuse_given(
            "Tuner.restore",
            resume_unfinished=None if resume_unfinished else False,
            storage_filesystem=storage_filesystem,
        )
        dir = _storage.expect_run(path)
        if restart_errored and any(
            each.error and each.checkpoint for each in tune.open(dir).trials
        ):
            refuse("restart_errored for a trial that has a checkpoint", "Use resume_errored=True.")
        tuner = cls.__new__(cls)
        tuner._experiment = _storage.load_arguments(dir)
        if param_space is not None:
            tuner._experiment.param_space = dict(param_space)
        tuner._trainable = _trainable_for(trainable, tuner._experiment.param_space)
        tuner._dir, tuner._is_restored, tuner._retries_errored = (
            dir,
            True,
            resume_errored or restart_errored,
        )
        return tuner

    def fit(self) -> ResultGrid:
        if self._dir is None or not self._is_restored:
            folder = _storage.named_folder(self._experiment.run_config, self._trainable.__name__)
            self._dir = _storage.new_run(folder)
            _storage.store_arguments(self._dir, self._experiment)
        return self._experiment.run(self._trainable, self._dir, self._retries_errored)

    def get_results(self) -> ResultGrid:
        if self._dir is None:
            raise RuntimeError("there are no results before fit(), or Tuner.restore().")
        return self._experiment.results_in(self._trainable, self._dir)


def _taken_for(kind: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    names = [each.name for each in dataclasses.fields(kind) if each.name in arguments]
    return {name: arguments.pop(name) for name in names}


def run(
    run_or_experiment: Any,
    *,
    config: dict[str, Any] | None = None,
    resources_per_trial: Any = None,
    restore: str | os.PathLike[str] | None = None,
    resume: bool | str | None = None,
    raise_on_failed_trial: bool = True,
    **arguments: Any,
) -> ExperimentAnalysis:
    """Its other arguments are the fields of TuneConfig, RunConfig and FailureConfig."""
    arguments.setdefault("storage_path", arguments.pop("local_dir", None))
    score = arguments.pop("checkpoint_score_attr", None)
    older = CheckpointConfig(
        num_to_keep=arguments.pop("keep_checkpoints_num", None),
        checkpoint_score_attribute=score and score.removeprefix("min-"),
        checkpoint_score_order="min" if score and score.startswith("min-") else "max",
        checkpoint_frequency=arguments.pop("checkpoint_freq", 0),
        checkpoint_at_end=arguments.pop("checkpoint_at_end", None),
    )
    given = arguments.pop("checkpoint_config", None) or older
    arguments["checkpoint_config"] = CheckpointConfig(**given) if isinstance(given, dict) else given
    arguments["failure_config"] = FailureConfig(**_taken_for(FailureConfig, arguments))
    tune_config = TuneConfig(**_taken_for(TuneConfig, arguments))
    run_config = RunConfig(**_taken_for(RunConfig, arguments))
    refuse_given("tune.run", **arguments)

    trainable = run_or_experiment
    if resources_per_trial:
        trainable = with_resources(trainable, resources_per_trial)
    tuner = Tuner(trainable, param_space=config, tune_config=tune_config, run_config=run_config)
    tuner._experiment.restore = os.fspath(getattr(restore, "path", restore)) if restore else None
    if resume:
        _resume(tuner, "LOCAL" if resume is True else str(resume))
    grid = tuner.fit()
    if grid.errors and raise_on_failed_trial:
        raise TuneError("Trials did not complete", [each.trial for each in grid if each.error])
    return ExperimentAnalysis(grid)


def _resume(tuner: Tuner, how: str) -> None:
    """The call has all the arguments again, so only the seed comes from the earlier run."""
    if how not in ("LOCAL", "AUTO", "LOCAL+ERRORED", "AUTO+ERRORED"):
        refuse(f"tune.run(resume={how!r})", 'Use True, "AUTO" or "AUTO+ERRORED".')
    folder = _storage.named_folder(tuner._experiment.run_config, tuner._trainable.__name__)
    if how.startswith("AUTO") and not _storage.latest_run(folder):
        return
    tuner._dir, tuner._is_restored = _storage.expect_run(folder), True
    tuner._retries_errored = how.endswith("ERRORED")
    tuner._experiment.seed = _storage.config_of(tuner._dir)["seed"]
