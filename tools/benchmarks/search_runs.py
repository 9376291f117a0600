"""Runs tune on one problem of the search benchmark: the real controller, in virtual time."""

from __future__ import annotations

import itertools
import json
import math
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmarks.measuring import BUILD
from tools.benchmarks.peer_runs import Job
from tools.benchmarks.search_functions import Array, Config, Space
from tools.benchmarks.search_tasks import Scorecard, Table, Task, load_task

# Gives the seeds of a run as they are, or drawn anew.
Draw = Callable[[Array], Array]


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


def scheduler_for(name: str | None, task: Task) -> dict[str, Any]:
    if name is None:
        return {"type": "fifo"}
    if name.startswith("auto"):
        return {"type": "auto", "max_t": task.steps}
    # As for Optuna's pruners.
    first_rung = 3 if isinstance(task, Table) and task.is_rl else 1
    ladder = {"grace_period": first_rung, "reduction_factor": 3, "max_t": task.steps}
    return {"type": "asha", "promotion": name == "promotion ASHA", **ladder}


def search(job: Job, seed: int) -> Scorecard:
    task = load_task(job.task)
    config = {
        "param_space": param_space(task.space),
        "search": job.searcher,
        "scheduler": scheduler_for(job.scheduler, task),
        "stop": {"training_iteration": task.steps},
        "iteration_budget": round(job.trainings * task.steps),
        "max_concurrent_trials": job.workers,
        "checkpoint": {"keep_best": 0, "at_end": False},
        "seed": seed,
    }
    card = Scorecard(task, seed)

    def losses(trial: Config) -> list[Any]:
        return ["NaN" if math.isnan(loss) else loss for loss in card.begin(trial)]

    for trial, step in run_virtually(config, losses, job.scheduler == "auto, unsaved"):
        card.count(trial, step)
    return card


def run_virtually(
    config: dict[str, Any], train: Callable[[Config], list[Any]], is_unsaved: bool = False
) -> list[list[int]]:
    """`train` gives what a trial reports at each step. Returns each result's trial and step."""
    command: list[str | Path] = [BUILD / "tests/virtual_search", json.dumps(config)]
    command += ["--unsaved"] if is_unsaved else []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        for line in map(json.loads, run.stdout):
            if isinstance(line, list):
                return line
            print(json.dumps(train(leaves(line))), file=run.stdin, flush=True)
    raise RuntimeError("virtual_search ended early")


def _regrets(job: Job, seed: int) -> list[float]:
    return search(job, seed).halfway_and_end()


def under_tune(job: Job, seeds: Iterable[int]) -> Array:
    """For each seed, the regrets halfway and at the end."""
    load_task(job.task)  # once, for all the processes
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(_regrets, itertools.repeat(job), seeds)))


def with_interval(statistic: Callable[[Draw], float]) -> str:
    """Its value, and the middle 90% of its values over seeds that are drawn anew."""
    luck = np.random.default_rng(0)
    values = [statistic(lambda runs: luck.choice(runs, len(runs))) for _ in range(300)]
    low, high = np.quantile(values, [0.05, 0.95])
    return f"{statistic(lambda runs: runs):.2f} ({low:.2f} to {high:.2f})"
