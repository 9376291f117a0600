"""Where runs go: STORAGE_PATH/NAME/tune_NUMBER.

Ray starts anew under a name that has been used, and keeps the old trials. So each run has an
experiment directory of its own, and `Tuner.restore` takes the latest. Beside it, a pickle holds the
Tuner's arguments.
"""

from __future__ import annotations

import itertools
import json
import os
import time
from pathlib import Path
from typing import Any

import cloudpickle

import tune
from tune.ray._configs import RunConfig
from tune.ray._errors import TuneError, notify, refuse, refuse_given
from tune.ray._results import ResultGrid
from tune.ray._trial import Naming


def named_folder(config: RunConfig, trainable: str) -> Path:
    refuse_given(
        "RunConfig", "Give a local storage_path.", storage_filesystem=config.storage_filesystem
    )
    storage = os.fspath(config.storage_path or "~/ray_results").removeprefix("file://")
    if "://" in storage:
        refuse(f"the storage {storage}", "Give a local storage_path, and upload that afterwards.")
    # Ray's names end at the second, in which several of our runs can begin.
    moment = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.urandom(3).hex()}"
    name = config.name or f"{trainable.strip('<>')}_{moment}"
    return Path(storage, name).expanduser().absolute()


def new_run(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1 + max(_runs_in(folder), default=0)):
        try:
            (run := folder / f"tune_{number}").mkdir()
        except FileExistsError:
            continue
        break
    return run


def latest_run(path: str | os.PathLike[str]) -> Path | None:
    """`path` may also be one run's own directory."""
    folder = Path(path).expanduser().absolute()
    runs = [folder, *(run for _, run in sorted(_runs_in(folder).items(), reverse=True))]
    return next((run for run in runs if (run / "experiment.json").is_file()), None)


def expect_run(path: str | os.PathLike[str]) -> Path:
    if run := latest_run(path):
        return run
    raise TuneError(
        f"{os.fspath(path)} holds no run of tune.ray. One of Ray's own cannot be opened."
    )


def store_arguments(run: Path, arguments: object) -> None:
    try:
        data = cloudpickle.dumps(arguments)
    except Exception as error:
        notify(
            f"Tuner.restore will not work, since the Tuner's arguments cannot be pickled: {error}"
        )
    else:
        run.with_suffix(".pickle").write_bytes(data)


def load_arguments(run: Path) -> Any:
    if not (file := run.with_suffix(".pickle")).is_file():
        raise TuneError(f"{file} is missing, which held the Tuner's arguments.")
    return cloudpickle.loads(file.read_bytes())


def config_of(run: Path) -> Any:
    return json.loads((run / "experiment.json").read_bytes())["config"]


def open_results(path: str | os.PathLike[str]) -> ResultGrid:
    """It unpickles nothing, so configs have the names of their objects."""
    run = expect_run(path)
    config = config_of(run)
    naming = Naming(run.parent.name, config["trainable"]["pickled"], config["seed"])
    return ResultGrid(tune.open(run), naming, None, None)


def _runs_in(folder: Path) -> dict[int, Path]:
    numbers = {each.name.removeprefix("tune_"): each for each in folder.glob("tune_*")}
    return {int(number): run for number, run in numbers.items() if number.isdecimal()}
