"""`tpe` and `gp` beside Optuna's, on the test functions."""

from __future__ import annotations

from statistics import geometric_mean

import numpy as np

from tools.benchmarks.measuring import figure, print_table
from tools.benchmarks.peer_runs import Job, under_peer
from tools.benchmarks.search_functions import FAMILIES, Array
from tools.benchmarks.search_runs import under_tune, with_interval
from tools.benchmarks.search_tasks import FUNCTIONS, set_aside

TRIALS = 100
ASIDE = set_aside(FAMILIES.values())


def medians(runs: Array) -> Array:
    """At half the trials and at all. A regret below a millionth is no better."""
    return np.maximum(np.median(runs, axis=0), 1e-6)


def optuna_on(name: str, seeds: int) -> dict[str, Array]:
    seeds = seeds if name in ASIDE else seeds // 3
    tpes = [
        under_peer(Job(name, each, None, TRIALS), seeds) for each in ("TPE", "multivariate TPE")
    ]
    return {
        "Optuna's better TPE": min(tpes, key=lambda runs: float(medians(runs).prod())),
        "its GP": under_peer(Job(name, "GP", None, TRIALS), max(seeds // 3, 1)),
    }


def ratio(cases: list[dict[str, Array]], own: str, rival: str) -> str:
    return with_interval(
        lambda draw: geometric_mean(
            np.ravel([medians(draw(case[own])) / medians(draw(case[rival])) for case in cases])
        )
    )


def compare(seeds: int) -> None:
    for label, is_aside in [("developed on", False), ("set aside", True)]:
        cases = {}
        for name in (each for each in FUNCTIONS if (each in ASIDE) == is_aside):
            own_seeds = range(seeds if is_aside else seeds // 3)
            ours = {
                f"`{s}`": under_tune(Job(name, s, None, TRIALS), own_seeds) for s in ("tpe", "gp")
            }
            cases[name] = ours | optuna_on(name, seeds)
        rows = [[f"median regret at {TRIALS} trials, {label}", *next(iter(cases.values()))]]
        rows += [[name, *(figure(medians(r)[1]) for r in c.values())] for name, c in cases.items()]
        pairs = [("`tpe`", "Optuna's better TPE"), ("`gp`", "its GP")]
        leads = [ratio(list(cases.values()), *pair) for pair in pairs]
        rows.append(
            ["seeds", *(str(min(len(c[key]) for c in cases.values())) for key in rows[0][1:])]
        )
        print_table([*rows, [f"over Optuna's, at {TRIALS // 2} and {TRIALS}", *leads, "", ""]])
        print()
