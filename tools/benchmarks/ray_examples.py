"""Five of Ray Tune's own examples, unchanged, under Ray and under `tune.ray`."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from statistics import geometric_mean, median

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, figure, print_table, scratch, seconds_to_run, spread

# With their arguments and their metric. Without --smoke-test, the first mostly sleeps.
EXAMPLES = {
    "tune_basic_example": (["--smoke-test"], "mean_loss"),
    "custom_func_checkpointing": ([], "mean_loss"),
    "hyperband_function_example": ([], "episode_reward_mean"),
    "pb2_example": ([], "mean_accuracy"),
    "xgboost_example": ([], "test-logloss"),
}
OURS = ["env", f"PYTHONPATH={BUILD}/share/tune/python", str(peers.PYTHON), "-m", "tune.ray"]


def time_example(
    python: list[str], file: Path, arguments: list[str]
) -> tuple[float, dict[str, float]]:
    """The seconds from start to exit, and the best result."""
    with scratch() as folder:
        script = peers.HERE / "ray_example.py"
        seconds = seconds_to_run(
            [peers.HERE / "isolated", *python, script, folder, file, *arguments]
        )
        return seconds, json.loads((folder / "figures.json").read_text())


def run(runs: int) -> None:
    version = peers.install("ray[tune]")
    ask = "from importlib.util import find_spec; print(find_spec('ray').origin)"
    package = Path(subprocess.check_output([peers.PYTHON, "-c", ask], text=True).strip()).parent
    rows = [["example", f"seconds, Ray {version}", "tune", "sooner by", "best", "Ray", "tune"]]
    gains = []
    for name, (arguments, metric) in EXAMPLES.items():
        file = package / f"tune/examples/{name}.py"
        turns = [
            [time_example(python, file, arguments) for python in ([str(peers.PYTHON)], OURS)]
            for _ in range(runs)
        ]
        seconds = [[turn[side][0] for turn in turns] for side in (0, 1)]
        bests = [[turn[side][1][metric] for turn in turns] for side in (0, 1)]
        gains.append(median(seconds[0]) / median(seconds[1]))
        label = " ".join([name, *arguments])
        rows.append(
            [
                f"`{label}`",
                *map(spread, seconds),
                figure(gains[-1]),
                f"`{metric}`",
                *map(spread, bests),
            ]
        )
    print_table([*rows, ["geometric mean", "", "", figure(geometric_mean(gains)), "", "", ""]])
