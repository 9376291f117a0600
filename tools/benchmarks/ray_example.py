"""Runs one of Ray's examples, under whichever `ray` is there. Usage: ray_example.py OUT FILE ARG...

It leaves the best result's metrics in OUT/figures.json.
"""

from __future__ import annotations

import json
import runpy
import sys
from pathlib import Path
from typing import Any

from ray import tune


def main() -> None:
    out, sys.argv[:] = Path(sys.argv[1]), sys.argv[2:]
    fit = tune.Tuner.fit

    def fit_and_note(tuner: Any) -> Any:
        results = fit(tuner)
        metrics = results.get_best_result().metrics
        numbers = {
            name: value for name, value in metrics.items() if isinstance(value, (int, float))
        }
        (out / "figures.json").write_text(json.dumps(numbers))
        return results

    tune.Tuner.fit = fit_and_note
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
