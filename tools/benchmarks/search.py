"""How good a result each searcher finds, and with how much training, beside Optuna."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, figure, print_table
from tools.benchmarks.search_runs import Job, optuna_version, under_optuna, under_tune
from tools.benchmarks.search_tasks import FUNCTIONS, Array, Table

TRAININGS = 20
SAMPLERS = ("TPE", "multivariate TPE", "GP")
PRUNERS = ("successive halving", "Hyperband", None)
STOPPING = {"ASHA": "ASHA", "promotion ASHA": "promotion ASHA", "FIFO": None}
SUPERVISED: dict[str, tuple[str, ...]] = {
    "TaskSet (tuned on)": ("taskset",),
    "LCBench": ("lcbench",),
    "all supervised": ("taskset", "lcbench"),
}
RL: dict[str, tuple[str, ...]] = {
    "PPO (tuned on)": ("arlbench_ppo",),
    "SAC": ("arlbench_sac",),
    "all RL": ("arlbench",),
}

# Gives the seeds of a run as they are, or drawn anew.
Draw = Callable[[Array], Array]


def with_interval(statistic: Callable[[Draw], float]) -> str:
    """Its value, and the middle 90% of its values over seeds that are drawn anew."""
    luck = np.random.default_rng(0)
    values = [statistic(lambda runs: luck.choice(runs, len(runs))) for _ in range(300)]
    low, high = np.quantile(values, [0.05, 0.95])
    return f"{statistic(lambda runs: runs):.2f} ({low:.2f} to {high:.2f})"


def table_job(file: Path, workers: int, seeds: int) -> Job:
    # In RL the first results say little of the last, so both tuners stop trials later there.
    grace_period = 3 if Table(file).is_noisy else 1
    return Job(str(file), TRAININGS, seeds, workers, grace_period)


def optuna_on(job: Job, sampler: str, pruner: str | None) -> Array:
    seeds = max(job.seeds // 3, 1) if sampler == "GP" else job.seeds
    return under_optuna(replace(job, seeds=seeds), sampler, pruner)


def compare_on_functions(seeds: int) -> None:
    cases: dict[str, dict[str, Array]] = {}
    for name in FUNCTIONS:
        job = Job(name, 100, seeds)
        ours = {f"`{each}`": under_tune(job, each, None) for each in ("tpe", "gp", "auto")}
        for trials in (50, 100):
            tpes = [optuna_on(job, each, None)[:, trials - 1] for each in SAMPLERS[:2]]
            cases[f"{name}, {trials}"] = {
                **{label: runs[:, trials - 1] for label, runs in ours.items()},
                "Optuna's better TPE": min(tpes, key=lambda runs: float(np.median(runs))),
                "its GP": optuna_on(job, "GP", None)[:, trials - 1],
            }

    def ratio(own: str, rival: str) -> str:
        return with_interval(
            lambda draw: geometric_mean(
                np.median(draw(case[own])) / np.median(draw(case[rival])) for case in cases.values()
            )
        )

    rows = [["median regret, by trials", *next(iter(cases.values()))]]
    for label, case in cases.items():
        rows.append([label, *(figure(float(np.median(runs))) for runs in case.values())])
    leads = [
        ratio("`tpe`", "Optuna's better TPE"),
        ratio("`gp`", "its GP"),
        ratio("`auto`", "its GP"),
    ]
    print_table([*rows, ["over Optuna's", *leads, "", ""]])


@dataclass
class Contest:
    """The regrets on one table. Ours go on for twice as long, to show when they catch up."""

    name: str
    ours: dict[str, Array]
    random: Array
    rivals: dict[str, Array]

    @classmethod
    def run(cls, file: Path, workers: int, seeds: int) -> Contest:
        print(f"{file.stem}, {workers} at a time", file=sys.stderr)
        job = table_job(file, workers, seeds)
        longer = replace(job, trainings=2 * TRAININGS)
        return cls(
            file.stem,
            {label: under_tune(longer, "auto", each) for label, each in STOPPING.items()},
            under_tune(job, "random", None),
            {
                f"{sampler}, {pruner or 'no pruner'}": optuna_on(job, sampler, pruner)
                for sampler in SAMPLERS
                for pruner in PRUNERS
            },
        )

    @property
    def best_rival(self) -> str:
        return min(self.rivals, key=lambda name: float(self.rivals[name][:, -1].mean()))

    def at_end(self, runs: Array) -> float:
        """The mean regret, kept above 0 for the sake of ratios."""
        return max(float(runs[:, self.random.shape[1] - 1].mean()), 1e-3)

    def share_to_match(self, ours: Array, rival: Array) -> float:
        """Of the rival's training, until our mean regret is as low. It is 2 at most."""
        reached = np.flatnonzero(ours.mean(axis=0) <= self.at_end(rival))
        return float((reached[0] + 1 if reached.size else ours.shape[1]) / rival.shape[1])

    def regret_ratio(self, ours: Array, rival: Array) -> float:
        return self.at_end(ours) / self.at_end(rival)


Measure = Callable[[Contest, Array, Array], float]


def print_regrets(contests: Sequence[Contest]) -> None:
    rows = [["mean regret at 20 trainings", *STOPPING, "random", "Optuna's best", "which is"]]
    for each in contests:
        runs = [*each.ours.values(), each.random, each.rivals[each.best_rival]]
        rows.append([each.name, *(f"{each.at_end(one):.3f}" for one in runs), each.best_rival])
    print_table(rows)


def group_row(contests: Sequence[Contest], stopping: str, measure: Measure) -> list[str]:
    def overall(name: str) -> float:
        return geometric_mean(each.at_end(each.rivals[name]) for each in contests)

    def against(rival_in: Callable[[Contest], Array]) -> str:
        return with_interval(
            lambda draw: geometric_mean(
                measure(each, draw(each.ours[stopping]), draw(rival_in(each))) for each in contests
            )
        )

    one = min(contests[0].rivals, key=overall)
    return [
        against(lambda each: each.rivals[one]),
        against(lambda each: each.rivals[each.best_rival]),
        against(lambda each: each.random),
    ]


def print_groups(contests: Sequence[Contest]) -> None:
    rivals = ["Optuna's best setting", "its best on each table", "random search"]
    for heading, measure, groups in [
        ("training to match", Contest.share_to_match, SUPERVISED),
        ("regret over that of", Contest.regret_ratio, RL),
    ]:
        rows = [[heading, "`auto` with", *rivals]]
        for label, prefixes in groups.items():
            if group := [each for each in contests if each.name.startswith(prefixes)]:
                rows += [[label, each, *group_row(group, each, measure)] for each in STOPPING]
        print()
        print_table(rows)


def plot(contests: Sequence[Contest], file: Path) -> None:
    def band(runs: Array, steps: int) -> list[list[float]]:
        finite = np.nan_to_num(runs[:, :steps], posinf=10)
        return [list(finite.mean(axis=0)), list(finite.std(axis=0) / np.sqrt(len(runs)))]

    curves = {}
    for each in contests:
        methods = {f"auto with {name}": each.ours[name] for name in STOPPING if STOPPING[name]}
        methods["Optuna's best setting on this table"] = each.rivals[each.best_rival]
        methods["random search"] = each.random
        curves[each.name] = {key: band(runs, each.random.shape[1]) for key, runs in methods.items()}
    peers.install("matplotlib")
    command: list[str | Path] = [peers.PYTHON, peers.HERE / "search_plot.py", file]
    subprocess.run(command, input=json.dumps(curves), text=True, check=True)
    print(f"The plot is {file}")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="the folder whose curves/ holds the tables")


def run(runs: int, data: Path | None) -> None:
    print(f"Beside Optuna {optuna_version()}, with {10 * runs} seeds:\n")
    compare_on_functions(10 * runs)
    files = sorted((data / "curves").resolve().glob("*.json"), reverse=True) if data else []
    if not files:
        print("The tables are skipped: --data gave none.")
        return
    for workers in (1, 16):
        contests = [Contest.run(file, workers, 10 * runs) for file in files]
        print(f"\nWith {workers} at a time:\n")
        print_regrets(contests)
        print_groups(contests)
        if workers == 1:
            plot(contests, BUILD / "search.png")
