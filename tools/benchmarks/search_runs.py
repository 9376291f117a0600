"""Runs one tuner on one problem of the search benchmark, for many seeds."""

from __future__ import annotations

import functools
import hashlib
import json
import math
import os
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD
from tools.benchmarks.search_tasks import Array, Scorecard, Space, load_task


@dataclass(frozen=True)
class Job:
    task: str
    trainings: int
    seeds: int
    workers: int = 1
    grace_period: int = 1
    reduction_factor: int = 3


def as_regrets(runs: list[list[float]]) -> Array:
    """A config that diverges with another seed has no mean, and counts as the median row."""
    regrets = np.array(runs)
    return np.where(np.isnan(regrets), 1, regrets)


@functools.cache
def optuna_version() -> str:
    # Without greenlet, its GP falls back on a slower optimiser.
    return peers.install("optuna", "greenlet")


def under_optuna(job: Job, sampler: str, pruner: str | None) -> Array:
    """The regret for each seed and step. It is kept, since the same inputs give the same again."""
    order = {**asdict(job), "sampler": sampler, "pruner": pruner}
    inputs = [peers.HERE / "optuna_search.py", peers.HERE / "search_tasks.py", Path(job.task)]
    digest = hashlib.sha256(json.dumps([optuna_version(), order]).encode())
    for file in filter(Path.exists, inputs):
        digest.update(file.read_bytes())
    kept = BUILD / "cache/optuna" / digest.hexdigest()
    if not kept.exists():
        output = subprocess.check_output(
            [peers.PYTHON, "-m", "tools.benchmarks.optuna_search", json.dumps(order)],
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(output)
    return as_regrets(json.loads(kept.read_text()))


def param_space(space: Space) -> dict[str, Any]:
    """A table's space in the words of a config. What depends on a choice lies inside it."""

    def domain(name: str) -> Any:
        kind = space[name]
        if kind["type"] == "float":
            return {"loguniform" if kind["log"] else "uniform": [kind["low"], kind["high"]]}
        if kind["type"] == "int":
            return {"lograndint" if kind["log"] else "randint": [kind["low"], kind["high"] + 1]}
        if not any(name in other.get("when", {}) for other in space.values()):
            return {"choice": kind["values"]}
        return {"choice": [{name: value, **under({name: value})} for value in kind["values"]]}

    def under(condition: dict[str, Any]) -> dict[str, Any]:
        return {name: domain(name) for name in space if space[name].get("when", {}) == condition}

    return under({})


def leaves(config: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in config.items():
        flat |= leaves(value) if isinstance(value, dict) else {name: value}
    return flat


def under_tune(job: Job, searcher: object, stopping: str | None, first_seed: int = 0) -> Array:
    """The regret for each seed and step, from the real controller in virtual time."""
    task = load_task(job.task)
    config: dict[str, Any] = {
        "param_space": param_space(task.space),
        "search": searcher,
        "max_concurrent_trials": job.workers,
    }
    if stopping is not None:
        ladder = {"grace_period": job.grace_period, "reduction_factor": job.reduction_factor}
        config["scheduler"] = {"type": "asha", "max_t": task.steps, **ladder}
        config["scheduler"]["promotion"] = stopping == "promotion ASHA"
    regrets = []
    for seed in range(first_seed, first_seed + job.seeds):
        card = Scorecard(task, seed)
        for trial, step in replay({**config, "seed": seed}, job.trainings * task.steps, card):
            card.count(trial, step)
        regrets.append(card.regrets)
    return as_regrets(regrets)


def replay(config: dict[str, Any], steps: int, card: Scorecard) -> list[tuple[int, int]]:
    """The trial and the step of each result, in their order."""
    command: list[str | Path] = [BUILD / "tests/virtual_search", json.dumps(config), str(steps)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        for line in map(json.loads, run.stdout):
            if isinstance(line, list):
                return line
            losses = ["NaN" if math.isnan(loss) else loss for loss in card.begin(leaves(line))]
            print(json.dumps(losses), file=run.stdin, flush=True)
    raise RuntimeError("virtual_search ended early")
