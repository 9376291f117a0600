"""Draws the search benchmark from the JSON on its input. Usage: search_plot.py FILE"""

import json
import math
import sys

import numpy as np
from matplotlib import pyplot

RIVALS = {
    "Optuna": ("Optuna's best setting, at 20", "#ea580c"),
    "CQR": ("Syne Tune's CQR, at 20", "#16a34a"),
    "random, ASHA": ("random search with promotion ASHA, at 20", "#6b7280"),
}


def main(file: str) -> None:
    tables = json.load(sys.stdin)
    rows = math.ceil(len(tables) / 5)
    figure, grid = pyplot.subplots(rows, 5, figsize=(12, 2.2 * rows), layout="constrained")
    for axes, (name, table) in zip(grid.flat, tables.items()):
        runs = np.array(table["ours"])
        error = runs.std(axis=1) / np.sqrt(runs.shape[1])
        axes.errorbar(table["budgets"], runs.mean(axis=1), error, color="#2563eb", label="auto")
        for key, (label, colour) in RIVALS.items():
            if key in table["others"]:
                axes.axhline(table["others"][key], color=colour, linestyle="--", label=label)
        axes.set(xlim=(0, 21), ylim=(0, None))
        axes.set_title(name, fontsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("budget, in full trainings", fontsize=10)
    figure.supylabel("regret: mean and standard error", fontsize=10)
    legend = grid.flat[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
