"""Draws the search benchmark from the JSON on its input. Usage: search_plot.py FILE"""

import json
import sys

import numpy as np
from matplotlib import pyplot

COLOURS = ["#2563eb", "#16a34a", "#ea580c", "#6b7280"]


def main(file: str) -> None:
    tables = json.load(sys.stdin)
    figure, grid = pyplot.subplots(2, (len(tables) + 1) // 2, figsize=(11, 5), layout="constrained")
    for axes, (name, methods) in zip(grid.flat, tables.items()):
        for colour, (label, (mean, error)) in zip(COLOURS, methods.items()):
            trainings = np.linspace(0, 20, len(mean) + 1)[1:]
            mean, error = np.array(mean), np.array(error)
            axes.plot(trainings, mean, color=colour, label=label)
            axes.fill_between(trainings, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        highest = max(mean[len(mean) // 8] for mean, _ in methods.values())
        axes.set(xlim=(0, 20), ylim=(0, 1.1 * highest))
        axes.set_title(name, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("full trainings", fontsize=10)
    figure.supylabel("regret: mean and standard error", fontsize=10)
    legend = grid.flat[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
