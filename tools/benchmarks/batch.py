"""Trials an hour with `trials_per_worker`, beside lone trials of 0.1.0 and Ray Tune."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from tools.benchmarks import peers, released
from tools.benchmarks.measuring import (
    TUNE,
    WORKERS,
    figure,
    print_table,
    run_command,
    scratch,
    seconds_to_run,
    spread,
)
from tools.benchmarks.stackable import SEARCHES, Search, in_python

#: Runs a search, and returns its seconds.
Contender = Callable[[], float]


def add_options(parser: argparse.ArgumentParser) -> None:
    names = [*SEARCHES, "ray"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)


def under(tune: Path, search: Search, **settings: object) -> Contender:
    def seconds() -> float:
        with scratch() as folder:
            return seconds_to_run([tune, *run_command(folder, search.config(**settings))[1:]])

    return seconds


def stacked(search: Search) -> Contender:
    return under(TUNE, search, trials_per_worker=search.trials // WORKERS)


def rates(search: Search, contenders: list[Contender], runs: int) -> list[tuple[float, ...]]:
    """Each one's trials an hour. They take turns, so that all meet the same load."""
    turns = []
    for _ in range(runs):
        turns.append([3600 * search.trials / seconds() for seconds in contenders])
        print(search.label, *map(figure, turns[-1]), sep="; ", file=sys.stderr)
    return list(zip(*turns))


def times(ours: tuple[float, ...], theirs: tuple[float, ...]) -> str:
    return f"{figure(median(ours) / median(theirs))} times"


def beside_release(name: str, old: Path, runs: int) -> list[str]:
    search = alone = SEARCHES[name]
    if name == "python":
        alone = search._replace(trainable=in_python(peers.HERE / "spirals_alone.py", "train"))
    # The ordinary Python loop is the user's own code, and the same under both versions.
    lone = [under(TUNE, search)] if alone is search else []
    before, after, *now = rates(search, [under(old, alone), stacked(search), *lone], runs)
    return [
        f"{search.label}, {search.trials} trials of {search.iterations}",
        spread(before),
        spread(now[0]) if now else "",
        spread(after),
        times(after, before),
    ]


def beside_ray(runs: int) -> None:
    search = SEARCHES["ppo"]
    version, sb3 = peers.install("ray[tune]"), peers.install("stable-baselines3")

    def under_ray() -> float:
        return float(peers.under_ray("ray_ppo.py", WORKERS, search.trials, search.iterations))

    ours, theirs = rates(search, [stacked(search), under_ray], runs)
    peer = f"Ray {version} with Stable-Baselines3 {sb3}"
    row = [search.label, spread(theirs), spread(ours), times(ours, theirs)]
    print_table([["trials an hour", peer, "stacked", "gain"], row])


def run(runs: int, only: list[str]) -> None:
    if names := [name for name in SEARCHES if name in only]:
        old = released.build()
        rows = [beside_release(name, old, runs) for name in names]
        print_table([["trials an hour", "alone, 0.1.0", "alone", "stacked", "gain"], *rows])
        print()
    if "ray" in only:
        beside_ray(runs)
