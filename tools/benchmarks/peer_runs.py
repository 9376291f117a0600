"""The peers' regrets in the search benchmark. They take hours, so peer_regrets/ keeps them."""

from __future__ import annotations

import fcntl
import functools
import hashlib
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tools.benchmarks import peers
from tools.benchmarks.search_functions import Array, Config, Space, draw
from tools.benchmarks.search_tasks import load_task

OPTUNA = "optuna==5.1.0"
SYNE_TUNE = "syne-tune==0.16.0"
# Without greenlet, Optuna's GP falls back on a slower optimiser.
_COMPANIONS = {OPTUNA: "greenlet", SYNE_TUNE: "huggingface_hub"}


@dataclass(frozen=True)
class Job:
    """One tuner on one problem, with a budget of so many full trainings."""

    task: str
    searcher: str
    scheduler: str | None
    trainings: float
    workers: int = 1


def fingerprint(space: Space, train: Callable[[Config, random.Random], ArrayLike]) -> str:
    """A problem that changes gets new runs."""
    luck = random.Random(0)
    samples = [np.array(train(draw(space, luck), luck)) for _ in range(20)]
    return hashlib.sha256(repr([f"{x:.5g}" for x in np.ravel(samples)]).encode()).hexdigest()[:6]


@functools.cache
def _install(package: str) -> None:
    peers.install(package, _COMPANIONS[package])


def _keep(file: Path, key: str, regrets: list[list[float]]) -> None:
    with file.open("r+") as text:
        fcntl.flock(text, fcntl.LOCK_EX)
        kept = {**json.load(text), key: regrets}
        lines = (f"{json.dumps(each)}: {json.dumps(kept[each])}" for each in sorted(kept))
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def under_peer(job: Job, seeds: int) -> Array:
    """For at least so many seeds, the regrets halfway and at the end."""
    task = load_task(job.task)
    return kept_runs("peer_search", job, fingerprint(task.space, task.train), seeds)


def kept_runs(script: str, job: Job, version: str, seeds: int) -> Array:
    """What the script prints for each seed. It runs only those that are not yet kept."""
    package = SYNE_TUNE if job.searcher == "CQR" else OPTUNA
    file = peers.HERE / "peer_regrets" / f"{package.replace('==', '-')}.json"
    name = f"{Path(job.task).stem} {version}"
    key = f"{name}, {job.searcher}, {job.scheduler}, {job.trainings} trainings, {job.workers} wide"
    with file.open() as text:
        fcntl.flock(text, fcntl.LOCK_SH)
        regrets = json.load(text).get(key, [])
    if missing := range(len(regrets), seeds):
        print(f"{key}: {len(missing)} more seeds", file=sys.stderr)
        _install(package)
        module = f"tools.benchmarks.{script}"
        command = [str(peers.PYTHON), "-m", module, json.dumps(asdict(job)), *map(str, missing)]
        alone = {**os.environ, "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=alone) as run:
            for line in run.stdout or ():
                regrets.append([float(f"{each:.4g}") for each in json.loads(line)])
                _keep(file, key, regrets)
        if run.returncode != 0:
            sys.exit(f"bench: {package} failed")
    return np.array(regrets)
