"""Translates a Tuner's arguments into those of `tune.run`, and runs that."""

from __future__ import annotations

import contextlib
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tune
from tune._driver.config import to_json
from tune._driver.launch import run_experiment
from tune._driver.results import first_traceback
from tune._driver.sampling import Sampler
from tune.ray import _callbacks, _core, _stoppers
from tune.ray._adapters import DEFAULT_METRIC, adapted
from tune.ray._configs import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig, TuneConfig
from tune.ray._errors import TuneError, notify, refuse
from tune.ray._results import ResultGrid
from tune.ray._schedulers import AsyncHyperBandScheduler, FIFOScheduler, PopulationBasedTraining
from tune.ray._searchers import BasicVariantGenerator, Searcher
from tune.ray._space import native_space
from tune.ray._trial import Naming
from tune.ray._wrapping import Wrapped, native_resources

_ALL = 10**9


def _draw_seed() -> int:
    """As in Ray, runs differ unless the script has seeded NumPy."""
    numpy = sys.modules.get("numpy")
    return int(numpy.random.randint(2**31)) if numpy else random.randrange(2**31)


@dataclass
class Experiment:
    """All but the trainable. It is what `Tuner.restore` unpickles."""

    param_space: dict[str, Any]
    tune_config: TuneConfig
    run_config: RunConfig
    #: A checkpoint that each trial starts from.
    restore: str | None = None
    seed: int = field(default_factory=_draw_seed)

    def __post_init__(self) -> None:
        self.scheduler = self.tune_config.scheduler or FIFOScheduler()
        self.searcher = self.tune_config.search_alg or BasicVariantGenerator()
        for given, kind in ((self.scheduler, FIFOScheduler), (self.searcher, Searcher)):
            if not isinstance(given, kind):
                refuse(
                    f"the algorithm {given!r:.80}",
                    "Give an instance of a class of tune.ray's, and import tune.ray before ray.",
                )
        if self.searcher.seed is not None:
            self.seed = self.searcher.seed
        self.mode = self._agreed("mode")
        self.metric = self._agreed("metric") or (DEFAULT_METRIC if self.mode else None)

    def run(self, trainable: Wrapped, dir: Path, retry_errored: bool = False) -> ResultGrid:
        naming = self._naming(trainable, dir)
        callbacks = self.run_config.callbacks or []
        failure_config = self.run_config.failure_config or FailureConfig()
        settings = {**self._search(), **self._limits(naming), **self._placement(trainable)}
        native = adapted(
            trainable,
            naming,
            resets=bool(self.tune_config.reuse_actors),
            is_population=isinstance(self.scheduler, PopulationBasedTraining),
        )
        translated = [_callbacks.Translated(callbacks, naming)] if callbacks else None
        _core.use_runtime_env(self.run_config.worker_runtime_env)
        self._announce_stand_ins()
        samples = self.tune_config.num_samples
        for callback in callbacks:
            callback.setup(
                stop=self.run_config.stop, num_samples=samples, total_num_samples=samples
            )
        try:
            results, failure = run_experiment(
                native,
                name=naming.experiment,
                dir=dir,
                quiet=self.run_config.verbose == 0,
                shows_winner=self._ranks(),
                how_to_resume=f"call Tuner.restore({str(dir.parent)!r}, trainable).fit().",
                retry_errored=retry_errored,
                callbacks=translated,
                max_failures=failure_config.max_failures,
                fail_fast=bool(failure_config.fail_fast),
                checkpoint=self._checkpoint(),
                restore=self.restore,
                **settings,
            )
        except tune.Error as error:
            with contextlib.suppress(OSError):
                dir.rmdir()
            raise TuneError(str(error)) from None
        grid = self._grid(results, naming)
        for callback in callbacks:
            callback.on_experiment_end(trials=[each.trial for each in grid])
        if failure_config.fail_fast == "raise" and grid.errors:
            raise grid.errors[0]
        if failure and not (failure_config.fail_fast and grid.errors):
            raise TuneError(f"{failure}{first_traceback(results)}")
        self._announce_default_max_t(results)
        return grid

    def results_in(self, trainable: Wrapped, dir: Path) -> ResultGrid:
        settings = self._search()
        Sampler(settings)  # which takes the functions out
        return self._grid(tune.Results(dir, to_json(settings)[1]), self._naming(trainable, dir))

    def _naming(self, trainable: Wrapped, dir: Path) -> Naming:
        return Naming(
            dir.parent.name, trainable.__name__, self.seed, self.tune_config.trial_name_creator
        )

    def _grid(self, results: tune.Results, naming: Naming) -> ResultGrid:
        is_one = not isinstance(self.metric, (list, tuple))
        return ResultGrid(results, naming, *((self.metric, self.mode) if is_one else (None, None)))

    def _agreed(self, name: str) -> Any:
        holders = (self.tune_config, self.scheduler, self.searcher)
        given = [value for each in holders if (value := getattr(each, name))]
        if any(each != given[0] for each in given):
            refuse(
                f"a {name} that differs between TuneConfig, the scheduler and the searcher",
                f"It has {given}. Give one.",
            )
        return given[0] if given else None

    def _ranks(self) -> bool:
        return bool(self.metric and self.mode)

    def _search(self) -> dict[str, Any]:
        space = {**self.param_space, **(self.searcher.space or {})}
        if isinstance(space.get("scaling_config"), ScalingConfig):
            del space["scaling_config"]  # a TorchTrainer has taken it
        scheduler = self.scheduler.native(space)
        if not self._ranks() and (scheduler["type"], self.searcher.options["type"]) != (
            "fifo",
            "random",
        ):
            raise ValueError(
                "the scheduler or the searcher needs a metric and a mode. Give them in TuneConfig."
            )
        return {
            "param_space": native_space(space),
            # The engine always has a metric. Any trial has this one.
            "metric": self.metric if self._ranks() else "training_iteration",
            "mode": self.mode if self._ranks() else "max",
            "scope": "last",
            "num_samples": self.tune_config.num_samples,
            "seed": self.seed,
            "scheduler": scheduler,
            "search": {
                key: value for key, value in self.searcher.options.items() if value is not None
            },
        }

    def _limits(self, naming: Naming) -> dict[str, Any]:
        stop, budget = self.run_config.stop, self.tune_config.time_budget_s
        if isinstance(stop, (list, tuple)):
            stop = _stoppers.CombinedStopper(*stop)
        if callable(stop):
            stop = _stoppers.Translated(stop, naming)
        elif stop:
            # "done" ends a trial in any case, and nothing reaches infinity.
            stop = {
                name: +bound if isinstance(bound, bool) else bound
                for name, bound in stop.items()
                if name != "done" and bound != float("inf")
            }
        return {
            "stop": stop or None,
            "time_budget_s": None if budget is None else _stoppers.seconds_in(budget),
        }

    def _placement(self, trainable: Wrapped) -> dict[str, Any]:
        resources = trainable.resources
        if resources is None and trainable.is_class:
            request = trainable.inner.default_resource_request(self.param_space)
            resources = request and native_resources(request)
        limits = [
            each
            for each in (self.tune_config.max_concurrent_trials, self.searcher.max_concurrent)
            if each
        ]
        return {
            "resources_per_trial": resources,
            "max_concurrent_trials": min(limits, default=None),
            "reuse_actors": self.tune_config.reuse_actors is not False,
            **_core.resources(),
        }

    def _checkpoint(self) -> dict[str, Any]:
        config = self.run_config.checkpoint_config or CheckpointConfig()
        settings: dict[str, Any] = {
            "num_to_keep": config.num_to_keep or _ALL,
            "frequency": config.checkpoint_frequency or None,
            "at_end": config.checkpoint_at_end is not False,
            # As in Ray, a trial has the checkpoints that the script has asked for, and no others.
            "keep_best": 0,
        }
        if config.checkpoint_score_attribute and config.num_to_keep:
            settings["keep_by"] = {
                "metric": config.checkpoint_score_attribute,
                "mode": config.checkpoint_score_order,
            }
        return settings

    def _announce_stand_ins(self) -> None:
        names = (
            (type(self.scheduler).__name__, self.scheduler),
            (self.searcher.name, self.searcher),
        )
        if changes := [f"{name} runs as {each.stand_in}" for name, each in names if each.stand_in]:
            notify(f"{', and '.join(changes)}: the nearest that tune has.")

    def _announce_default_max_t(self, results: tune.Results) -> None:
        cut = sum(trial.end_reason == "max_t" for trial in results.trials)
        if (
            cut
            and isinstance(self.scheduler, AsyncHyperBandScheduler)
            and self.scheduler.has_default_max_t
        ):
            notify(
                f"{cut} of the trials were ended at ASHA's default max_t of 100. To "
                "train for longer, give it a max_t."
            )
