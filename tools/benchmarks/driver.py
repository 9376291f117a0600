"""tune.run from its import to its best result, beside Optuna and Ray Tune; and a shared array."""

from __future__ import annotations

import subprocess
from collections import defaultdict
from statistics import median

from tools.benchmarks import peers
from tools.benchmarks.measuring import BUILD, figure, print_table, scratch, seconds_to_run, spread


def install_wheel() -> None:
    """Beside the peers, so that all three are installed alike."""
    peers.install("cloudpickle")
    subprocess.run([BUILD.parent / "tools/wheel"], check=True, stdout=subprocess.DEVNULL)
    (wheel,) = BUILD.glob("dist/*.whl")
    options = ["--quiet", "--force-reinstall", "--no-deps"]
    subprocess.run([peers.PYTHON, "-m", "pip", "install", *options, wheel], check=True)


def seconds_for(tuner: str) -> float:
    with scratch() as folder:
        script = peers.HERE / "quadratic_search.py"
        seconds_to_run([peers.HERE / "isolated", peers.PYTHON, "-P", script, tuner, folder])
        return float((folder / "seconds").read_text())


def shared_array_mb() -> float:
    with scratch() as folder:
        return float(
            subprocess.check_output([peers.PYTHON, "-P", peers.HERE / "shared_array.py", folder])
        )


def run(runs: int) -> None:
    install_wheel()
    labels = {
        "tune": "tune",
        "optuna": f"Optuna {peers.install('optuna')}, in memory",
        "ray": f"Ray Tune {peers.install('ray[tune]')}",
    }
    for tuner in labels:  # so that each is compiled, and in the page cache
        seconds_for(tuner)
    taken: dict[str, list[float]] = defaultdict(list)
    for _ in range(runs):
        for tuner in labels:
            taken[tuner].append(seconds_for(tuner))
    rows = [["100 trivial trials", "seconds", "against tune"]]
    for tuner, label in labels.items():
        rows.append(
            [
                label,
                spread(taken[tuner]),
                f"{figure(median(taken[tuner]) / median(taken['tune']))} times",
            ]
        )
    print_table(rows)
    held = spread([shared_array_mb() for _ in range(runs)])
    print(f"\nEight workers that have read one 1 GB array hold {held} MB together.")
