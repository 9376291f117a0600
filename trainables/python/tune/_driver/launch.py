"""What `tune.run` does: prepares a directory and a request, and has the engine run it."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tune._driver.config import to_json
from tune._driver.directory import directory_for
from tune._driver.engine import drive, run_options
from tune._driver.error import Error
from tune._driver.names import trainable_name
from tune._driver.results import Results, raise_if_failed
from tune._driver.resume_check import check_changes
from tune._driver.user_functions import Hooks
from tune._shared.objects import Objects


class Outcome(NamedTuple):
    results: Results
    #: Why the run has failed, or "".
    failure: str


def launch(trainable: object, **arguments: Any) -> Results:
    results, failure = run_experiment(trainable, **arguments)
    raise_if_failed(results, failure)
    if any(trial.error for trial in results.trials):
        hint = f"dir={str(results.dir)!r} and retry_errored=True"
        print(f"tune: to run the failed trials again, pass {hint}.", file=sys.stderr)
    return results


def run_experiment(
    trainable: object,
    *,
    dir: str | os.PathLike[str] | None,
    cpus: float | None,
    gpus: Iterable[int | str] | None,
    quiet: bool,
    retry_errored: bool | None,
    shows_winner: bool = True,
    how_to_resume: str | None = None,
    **config_keys: Any,
) -> Outcome:
    """Raises an Error only if the run could not begin."""
    settings = {key: value for key, value in config_keys.items() if value is not None}
    if getattr(sys.modules.get("tune._worker.serve"), "is_importing", False):
        raise Error(
            "tune.run was called while a worker imported the trainable's module. Put that call "
            'under `if __name__ == "__main__":`.'
        )
    hooks = Hooks(settings)
    source = _source_of(trainable)
    label = trainable_name(trainable) if callable(trainable) else "experiment"
    config, objects = to_json({"name": label, **settings, "trainable": source})
    if objects.named and not callable(trainable):
        raise Error(
            f"param_space{min(objects.named).replace('/', '.')}: only a function or a class that "
            "is given to tune.run can get Python objects as parameters."
        )
    options = run_options(cpus, gpus, quiet)
    request = {"config": config, "origin": _origin(), "shows_winner": shows_winner, **options}
    try:
        with directory_for(dir, settings.get("name"), label) as folder:
            hooks.begin(folder, objects)
            try:
                failure = _run_in(folder, trainable, objects, request, retry_errored, hooks)
            except KeyboardInterrupt:
                print(f"To go on, {how_to_resume or _advice(folder, hooks)}", file=sys.stderr)
                raise
    except OSError as error:
        if error is hooks.error:
            raise
        raise Error(str(error)) from error
    return Outcome(Results(folder, objects, **options), failure)


def _advice(folder: Path, hooks: Hooks) -> str:
    command = "." if hooks.is_needed else f", or run: tune resume {shlex.quote(str(folder))}"
    return f"call tune.run again with dir={str(folder)!r}{command}"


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


def _run_in(
    folder: Path,
    trainable: object,
    objects: Objects,
    request: dict[str, Any],
    retry: bool | None,
    hooks: Hooks,
) -> str:
    incoming = folder / f".incoming_{os.urandom(8).hex()}"
    try:
        edited = ""
        if callable(trainable):
            from tune._driver.storing import store  # only this needs cloudpickle

            edited = check_changes(store(trainable, objects, incoming), folder)
        if retry is None:
            retry = bool(edited) or _has_no_finished_trial(folder)
        pickled = str(incoming) if callable(trainable) else ""
        request = {**request, "dir": str(folder), "pickled": pickled, "edited_code": edited}
        request["retry_errored"] = bool(retry)
        if not hooks.is_needed:
            return drive(request)
        from tune._driver.link import Link

        with contextlib.closing(Link(hooks)) as link:
            return drive(request, link)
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
