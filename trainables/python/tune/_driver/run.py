"""`tune.run`'s signature and documentation."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tune._driver.error import Error
from tune._driver.launch import launch
from tune._driver.results import Results

if TYPE_CHECKING:
    from tune._driver.callbacks import Callback
    from tune._worker.trial import Trial


def run(
    trainable: Callable[[Trial], object] | type | str | Mapping[str, Any],
    *,
    param_space: Mapping[str, Any] | None = None,
    metric: str | Sequence[str] | None = None,
    mode: Literal["min", "max"] | Sequence[Literal["min", "max"]] | None = None,
    constraints: Mapping[str, Mapping[str, float]] | None = None,
    num_samples: int | None = None,
    search: str | Mapping[str, Any] | None = None,
    scheduler: str | Mapping[str, Any] | None = None,
    stop: Mapping[str, Any] | Callable[[int, dict[str, Any]], bool] | None = None,
    callbacks: Sequence[Callback] | None = None,
    resources_per_trial: Mapping[str, float] | None = None,
    name: str | None = None,
    dir: str | os.PathLike[str] | None = None,
    cpus: float | None = None,
    gpus: Iterable[int | str] | None = None,
    quiet: bool = False,
    retry_errored: bool | None = None,
    scope: Literal["all", "last"] | None = None,
    seed: int | None = None,
    time_budget_s: float | None = None,
    iteration_budget: int | None = None,
    patience: int | None = None,
    max_concurrent_trials: int | None = None,
    trials_per_worker: int | None = None,
    max_failures: int | None = None,
    fail_fast: bool | None = None,
    iteration_timeout_s: float | None = None,
    shutdown_grace_s: float | None = None,
    reuse_actors: bool | None = None,
    checkpoint: Mapping[str, Any] | None = None,
    restore: str | os.PathLike[str] | None = None,
    warm_start: Sequence[str | os.PathLike[str]] | None = None,
    tensorboard: bool | None = None,
    **other_keys: Any,
) -> Results:
    """Searches `param_space` for the config that gives `trainable` the best `metric`.

        def train(trial):
            return {"loss": (trial.config["x"] - 2) ** 2}

        results = tune.run(
            train, param_space={"x": tune.uniform(-5, 5)}, metric="loss", mode="min", num_samples=50
        )
        print(results.best().config)

    Trials run in worker processes, each with its own copy of what the trainable refers to. Every
    argument that is not listed here is the config key of that name, and None is its default.

    Args:
        trainable: A function that takes a `tune.Trial`, or a `tune.Trainable` or
            `tune.Stacked` class. It may also be what a config's "trainable" can be, such as
            {"script": ["./train.sh", "{lr}"]}.
        param_space: The trial's config, with a domain such as `tune.loguniform(1e-5, 1e-1)` for
            each value to search.
        metric: The reported value to optimise, or a list of up to four. Required.
        mode: Whether to minimise or maximise it, or a list with one for each. Required.
        constraints: As in {"memory_mb": {"below": 500}}. A result that breaks one is never best.
        num_samples: How many configs to try, or how often to repeat a grid. By default 1, or as
            many as `iteration_budget` allows.
        iteration_budget: Ends the run after so many results, over all trials.
        search: "random", "auto", "tpe", "gp" or "sobol". By default "random", or "auto" under the
            scheduler "auto".
        scheduler: Stops or changes trials as they train, as in {"type": "auto", "max_t": 27}.
        stop: Ends each trial, as in {"training_iteration": 27}. It may also be a `tune.Stopper`, or
            a function of a trial's id and its result.
        callbacks: Each is a `tune.Callback`, which hears of the trials as they run.
        resources_per_trial: As in {"cpu": 2, "gpu": 0.5}. By default one CPU and no GPU.
        trials_per_worker: How many trials of a `tune.Stacked` train together in one process.
        name: Results go to tune_results/NAME. If that holds the experiment already, it resumes.
        dir: The same, for any directory. With neither, each call makes a new one.
        cpus: How many CPUs to use, in place of those detected.
        gpus: The ids of the GPUs to use, such as [0, 2], in place of those detected.
        quiet: Prints only warnings and errors.
        retry_errored: Whether a resume runs failed trials again. By default it does if the
            trainable has changed, or if no trial has finished.

    Returns:
        The results, even if some trials failed.

    Raises:
        tune.Error: The config is bad, the run failed, or every trial did.
        KeyboardInterrupt: After Ctrl-C, once the running trials are saved.
    """
    arguments = dict(locals())
    arguments.update(arguments.pop("other_keys"))
    try:
        return launch(**arguments)
    except (Error, KeyboardInterrupt) as error:
        raise error.with_traceback(None) from None  # tune's own frames would bury the message
