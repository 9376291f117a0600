"""`auto` with `auto` beside Optuna, Syne Tune and random search, on tables of learning curves."""

from __future__ import annotations

import itertools
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, print_table
from tools.benchmarks.peer_runs import Job, under_peer
from tools.benchmarks.search_functions import Array
from tools.benchmarks.search_runs import Draw, under_tune, with_interval
from tools.benchmarks.search_tasks import load_table, set_aside

# In full trainings. The scheduler plans for its budget, so each of these is a run of its own.
BUDGETS = (3, 5, 8, 12, 20)
TRAININGS = BUDGETS[-1]
Setting = tuple[str, str | None]
OPTUNA_SETTINGS: list[Setting] = list(
    itertools.product(("TPE", "multivariate TPE", "GP"), ("successive halving", "Hyperband", None))
)
OURS: dict[str, Setting] = {
    "unsaved": ("auto", "auto, unsaved"),
    "`auto`, ASHA": ("auto", "promotion ASHA"),
    "random, ASHA": ("random", "promotion ASHA"),
}


def mean(regrets: Array) -> float:
    """Kept above 0, for the sake of ratios."""
    return max(float(regrets.mean()), 1e-3)


def peer_on(table: str, setting: Setting, workers: int, seeds: int) -> Array:
    return under_peer(Job(table, *setting, TRAININGS, workers), seeds)[:, 1]


def optuna_s_best(tables: Sequence[str], workers: int, seeds: int) -> Setting:
    """All nine settings run on a fifth of the seeds, and the best two on two fifths."""

    def regret(setting: Setting, count: int) -> float:
        return geometric_mean(mean(peer_on(t, setting, workers, count)[:count]) for t in tables)

    finalists = sorted(OPTUNA_SETTINGS, key=lambda each: regret(each, seeds // 5))[:2]
    return min(finalists, key=lambda each: regret(each, 2 * seeds // 5))


@dataclass
class Contest:
    """The final regrets on one table, for each seed."""

    name: str
    by_budget: list[Array]
    others: dict[str, Array]

    @classmethod
    def run(cls, table: str, optuna: Setting, workers: int, seeds: int) -> Contest:
        def ours(setting: Setting, trainings: int) -> Array:
            return under_tune(Job(table, *setting, trainings, workers), range(seeds))[:, 1]

        print(f"{Path(table).stem}, {workers} at a time", file=sys.stderr)
        others = {label: ours(setting, TRAININGS) for label, setting in OURS.items()}
        others["Optuna"] = peer_on(table, optuna, workers, 2 * seeds // 5)
        if not load_table(table).is_rl:
            others["CQR"] = peer_on(table, ("CQR", "ASHA"), workers, max(seeds // 7, 1))
        return cls(Path(table).stem, [ours(("auto", "auto"), each) for each in BUDGETS], others)

    def share_to_match(self, rival: str, draw: Draw) -> float:
        """Of the rival's training: the budget from which on our mean regret is as low. If the
        whole of it is not enough, that counts as 2."""
        gaps = np.log(
            [mean(draw(each)) for each in self.by_budget] / np.array(self._of(rival, draw))
        )
        behind = np.flatnonzero(gaps > 0)
        if behind.size == 0 or behind[-1] == len(BUDGETS) - 1:
            return 2 if behind.size else BUDGETS[0] / TRAININGS
        around = [behind[-1] + 1, behind[-1]]
        return float(np.exp(np.interp(0, gaps[around], np.log(BUDGETS)[around]))) / TRAININGS

    def regret_ratio(self, rival: str, draw: Draw) -> float:
        return mean(draw(self.by_budget[-1])) / self._of(rival, draw)

    def errors_behind(self, rival: str) -> float:
        """By how many standard errors our final regret is the higher."""
        ours, theirs = self.by_budget[-1], self.others[rival]
        error = np.sqrt(ours.var(ddof=1) / len(ours) + theirs.var(ddof=1) / len(theirs))
        return float((ours.mean() - theirs.mean()) / max(error, 1e-9))

    def _of(self, rival: str, draw: Draw) -> float:
        return mean(draw(self.others[rival]))


def print_regrets(contests: Sequence[Contest], aside: set[str]) -> None:
    rows = [["mean regret", "`auto`", *contests[0].others, "errors behind random"]]
    for each in contests:
        regrets = [f"{runs.mean():.3f}" for runs in (each.by_budget[-1], *each.others.values())]
        name = each.name + (" (set aside)" if each.name in aside else "")
        rows.append([name, *regrets, f"{each.errors_behind('random, ASHA'):.1f}"])
    seeds = [min(len(each.others[key]) for each in contests) for key in contests[0].others]
    print_table([*rows, ["seeds", str(len(contests[0].by_budget[-1])), *map(str, seeds), ""]])
    print()


def print_leads(contests: Sequence[Contest], aside: set[str]) -> None:
    def lead(
        measure: Callable[[Contest, str, Draw], float], rival: str, among: list[Contest]
    ) -> str:
        return with_interval(lambda draw: geometric_mean(measure(c, rival, draw) for c in among))

    rivals = [each for each in ("Optuna", "CQR", "random, ASHA") if each in contests[0].others]
    groups = {
        "developed on": [each for each in contests if each.name not in aside],
        "set aside": [each for each in contests if each.name in aside],
        "all": list(contests),
    }
    rows = [["`auto`'s", "tables", *rivals]]
    for label, measure in [("training", Contest.share_to_match), ("regret", Contest.regret_ratio)]:
        for name, group in groups.items():
            if group:
                rows.append([label, name, *(lead(measure, rival, group) for rival in rivals)])
    print_table(rows)
    print()


def plot(contests: Sequence[Contest], file: Path) -> None:
    tables = {
        each.name: {
            "budgets": BUDGETS,
            "ours": [runs.tolist() for runs in each.by_budget],
            "others": {label: runs.mean() for label, runs in each.others.items()},
        }
        for each in contests
    }
    peers.install("matplotlib")
    command: list[str | Path] = [peers.PYTHON, peers.HERE / "search_plot.py", file]
    subprocess.run(command, input=json.dumps(tables), text=True, check=True)
    print(f"The plot is {file}")


def compare(files: Sequence[Path], seeds: int) -> None:
    def family(name: str) -> str:
        return name.removeprefix("yahpo_").split("_")[0]

    names = sorted((file.stem for file in files), key=family)
    aside = set_aside(group for _, group in itertools.groupby(names, family))
    alone = []
    for workers, is_rl in itertools.product((1, 16), (False, True)):
        if tables := [str(file) for file in files if load_table(str(file)).is_rl == is_rl]:
            optuna = optuna_s_best(tables, workers, seeds)
            contests = [Contest.run(table, optuna, workers, seeds) for table in tables]
            print(f"{workers} at a time. Optuna's best: {optuna[0]}, {optuna[1] or 'no pruner'}.\n")
            print_regrets(contests, aside)
            print_leads(contests, aside)
            alone += contests if workers == 1 else []
    plot(alone, BUILD / "search.png")
