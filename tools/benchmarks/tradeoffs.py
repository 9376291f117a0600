"""Several objectives: how near tune and Optuna come to the greatest hypervolume."""

from __future__ import annotations

import argparse
import functools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from tools.benchmarks.measuring import figure, print_table
from tools.benchmarks.peer_runs import Job, fingerprint, kept_runs
from tools.benchmarks.search_functions import Array, Config
from tools.benchmarks.search_runs import Draw, param_space, run_virtually, with_interval
from tools.benchmarks.tradeoff_tasks import FUNCTIONS, load_tradeoff

TRIALS = 100
SAMPLERS = ("GP", "TPE", "multivariate TPE", "NSGA-II")
ASHA = {"type": "asha", "reduction_factor": 3}
SCHEDULERS: dict[str | None, dict[str, Any]] = {
    None: {"type": "fifo"},
    "auto": {"type": "auto"},
    "ASHA": ASHA,
    "promotion ASHA": {**ASHA, "promotion": True},
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="the folder that holds objectives/ and curves/")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--gp-seeds", type=int, default=6, help="a minute each, for Optuna's GP")
    parser.set_defaults(runs=1)


def under_optuna(name: str, sampler: str, seeds: int) -> Array:
    """The final gap for each of at least so many seeds."""
    task = load_tradeoff(name)
    version = fingerprint(task.space, lambda config, _: task.train(config) - task.reference.sum())
    return kept_runs("optuna_tradeoffs", Job(name, sampler, None, TRIALS), version, seeds)[:, 1]


def _gap(job: Job, seed: int) -> float:
    task = load_tradeoff(job.task)
    objectives = len(task.reference)
    names = [f"m{index}" for index in range(objectives + task.constraints)]
    limit = {"max_t": task.steps} if job.scheduler else {}
    config = {
        "param_space": param_space(task.space),
        "metric": names[:objectives],
        "mode": ["min"] * objectives,
        "constraints": {name: {"below": 0} for name in names[objectives:]},
        "search": job.searcher,
        "scheduler": {**SCHEDULERS[job.scheduler], **limit},
        "stop": {"training_iteration": task.steps},
        "iteration_budget": int(job.trainings * task.steps),
        "max_concurrent_trials": job.workers,
        "checkpoint": {"keep_best": 0, "at_end": False},
        "seed": seed,
    }
    curves: list[Array] = []

    def train(trial: Config) -> list[Any]:
        curves.append(task.train(trial))
        return [dict(zip(names, row)) for row in curves[-1].tolist()]

    results = run_virtually(config, train)
    return task.gap(np.array([curves[trial][step] for trial, step in results]))


def under_tune(job: Job, seeds: int) -> Array:
    load_tradeoff(job.task)  # once, for all the processes
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(functools.partial(_gap, job), range(seeds))))


def compare(title: str, cases: dict[str, dict[str, Array]]) -> None:
    """Each column over the best of Optuna's samplers on each problem."""

    def ratio(column: str, draw: Draw) -> float:
        return geometric_mean(
            draw(case[column]).mean() / min(draw(case[each]).mean() for each in SAMPLERS)
            for case in cases.values()
        )

    columns = list(next(iter(cases.values())))
    rows = [[title, *columns]]
    rows += [[Path(n).stem, *(figure(r.mean()) for r in c.values())] for n, c in cases.items()]
    rows.append(["seeds", *(str(min(len(c[each]) for c in cases.values())) for each in columns)])
    ratios = (with_interval(functools.partial(ratio, each)) for each in columns)
    print_table([*rows, ["over Optuna's best", *ratios]])
    print()


def run(runs: int, data: Path | None, seeds: int, gp_seeds: int) -> None:
    def case(name: str, jobs: dict[str, Job]) -> dict[str, Array]:
        ours = {label: under_tune(job, runs * seeds) for label, job in jobs.items()}
        return ours | {s: under_optuna(name, s, gp_seeds if s == "GP" else seeds) for s in SAMPLERS}

    def files(pattern: str) -> list[str]:
        return sorted(map(str, data.resolve().glob(pattern))) if data else []

    compare(
        f"mean gap at {TRIALS} trials",
        {
            name: case(name, {f"`{s}`": Job(name, s, None, TRIALS) for s in ("auto", "gp", "tpe")})
            for name in [*FUNCTIONS, *files("objectives/*.json")]
        },
    )
    if not (curves := files("curves/yahpo_*.json")):
        print("The tables are skipped: --data gave none.")
        return
    compare(
        f"mean gap, ours at a third of {TRIALS} trainings",
        {
            name: case(name, {s: Job(name, "auto", s, TRIALS / 3) for s in SCHEDULERS if s})
            for name in curves
        },
    )
