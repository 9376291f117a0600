"""`tune.run`."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tune._driver.changes import check_changes
from tune._driver.config import to_json
from tune._driver.directory import directory_for
from tune._driver.engine import drive
from tune._driver.error import Error
from tune._driver.names import trainable_name
from tune._driver.results import Results
from tune._objects import Objects

if TYPE_CHECKING:
    from tune._trial import Trial

_OWN_ARGUMENTS = {"trainable", "dir", "cpus", "gpus", "quiet", "retry_errored", "other_keys"}


def run(
    trainable: Callable[[Trial], object] | type | str | Mapping[str, Any],
    *,
    param_space: Mapping[str, Any] | None = None,
    metric: str | None = None,
    mode: Literal["min", "max"] | None = None,
    num_samples: int | None = None,
    search: str | Mapping[str, Any] | None = None,
    scheduler: str | Mapping[str, Any] | None = None,
    stop: Mapping[str, Any] | None = None,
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
    patience: int | None = None,
    max_concurrent_trials: int | None = None,
    max_failures: int | None = None,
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
        trainable: A function that takes a `tune.Trial`, or a `tune.Trainable` class. It may also be
            what a config's "trainable" can be, such as {"script": ["./train.sh", "{lr}"]}.
        param_space: The trial's config, with a domain such as `tune.loguniform(1e-5, 1e-1)` for
            each value to search.
        metric: The reported value to optimise. Required.
        mode: Whether to minimise or maximise it. Required.
        num_samples: How many configs to try, or how often to repeat a grid. By default 1.
        search: "random" by default; or "auto", "tpe", "gp" or "sobol".
        scheduler: Stops or changes trials as they train, as in {"type": "asha", "max_t": 27}.
        stop: Ends each trial, as in {"training_iteration": 27}.
        resources_per_trial: As in {"cpu": 2, "gpu": 0.5}. By default one CPU and no GPU.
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
    settings = {key: value for key, value in locals().items() if key not in _OWN_ARGUMENTS}
    settings = {key: value for key, value in settings.items() if value is not None}
    if getattr(sys.modules.get("tune._serve"), "is_importing", False):
        raise Error(
            "tune.run was called while a worker imported the trainable's module. Put that call "
            'under `if __name__ == "__main__":`.'
        )
    source = _source_of(trainable)
    label = trainable_name(trainable) if callable(trainable) else "experiment"
    config, objects = to_json({"name": label, **settings, **other_keys, "trainable": source})
    if objects.named and not callable(trainable):
        raise Error(
            f"param_space{min(objects.named).replace('/', '.')}: only a function or a class that "
            "is given to tune.run can get Python objects as parameters."
        )
    request = {
        "config": config,
        "origin": _origin(),
        "cpus": None if cpus is None else float(cpus),
        "gpus": _gpu_ids(gpus),
        "quiet": bool(quiet),
    }
    try:
        with directory_for(dir, name, label) as folder:
            _run_in(folder, trainable, objects, request, retry_errored)
    except OSError as error:
        raise Error(str(error)) from error
    results = Results(folder, objects)
    if results.trials and all(trial.error for trial in results.trials):
        raise Error(f"every trial failed.{_first_traceback(results)}")
    if any(trial.error for trial in results.trials):
        hint = f"dir={str(folder)!r} and retry_errored=True"
        print(f"tune: to run the failed trials again, pass {hint}.", file=sys.stderr)
    return results


def _source_of(trainable: object) -> object:
    """The config's "trainable"."""
    if callable(trainable):
        return {"pickled": trainable_name(trainable), "interpreter": sys.executable}
    if isinstance(trainable, Mapping) and "python" in trainable:
        return {"interpreter": sys.executable, **trainable}
    if isinstance(trainable, (str, Mapping)):
        return trainable
    raise Error(f"trainable: expected a function or a class, not a {type(trainable).__name__}.")


def _origin() -> str:
    """Begins the engine's errors. By a script's name it also recognises a copy of the project."""
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "/").absolute()
    return script.name if script.parent == Path.cwd() and script.is_file() else "tune.run"


def _gpu_ids(gpus: Iterable[int | str] | None) -> list[str] | None:
    if gpus is None:
        return None
    if not isinstance(gpus, Iterable):
        raise Error(
            f"gpus: expected a list of ids, such as [0, 1], not {gpus!r}. To give each trial a "
            'GPU, set resources_per_trial={"gpu": 1}.'
        )
    return gpus.split(",") if isinstance(gpus, str) else list(map(str, gpus))


def _run_in(
    folder: Path, trainable: object, objects: Objects, request: dict[str, Any], retry: bool | None
) -> None:
    incoming = folder / f".incoming_{os.urandom(8).hex()}"
    try:
        has_changed = False
        if callable(trainable):
            from tune._driver.storing import store  # only this needs cloudpickle

            has_changed = check_changes(store(trainable, objects, incoming), folder)
        if retry is None:
            retry = has_changed or _has_no_finished_trial(folder)
        pickled = str(incoming) if callable(trainable) else ""
        _drive(
            {**request, "dir": str(folder), "pickled": pickled, "retry_errored": bool(retry)},
            folder,
        )
    finally:
        with contextlib.suppress(FileNotFoundError):  # if the engine has taken it
            for file in incoming.iterdir():
                file.unlink()
            incoming.rmdir()


def _has_no_finished_trial(folder: Path) -> bool:
    """Then any failures likely have a cause outside the trainable, such as a missing file."""
    if not (folder / "experiment.json").exists():
        return False
    return all(trial.status != "TERMINATED" for trial in Results(folder).trials)


def _drive(request: dict[str, Any], folder: Path) -> None:
    try:
        failure = drive(request)
    except KeyboardInterrupt:
        print(
            f"To go on, call tune.run again with dir={str(folder)!r}, or run: tune resume "
            f"{shlex.quote(str(folder))}",
            file=sys.stderr,
        )
        raise
    if failure:
        raise Error(f"{failure}{_first_traceback(Results(folder))}")


def _first_traceback(results: Results) -> str:
    failed = next((trial for trial in results.trials if trial.error), None)
    return f"\n\nTrial {failed.id} in {results.dir} failed with {failed.error}" if failed else ""
