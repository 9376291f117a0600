"""Prints the MB that eight workers hold together once each has read one 1 GB array.

Usage: shared_array.py FOLDER
"""

import os
import sys
import time
from pathlib import Path

import numpy

import tune

WORKERS = 8


def main(folder: Path) -> None:
    array = numpy.ones(125_000_000)

    def meet(place: str) -> None:
        (folder / f"{place}.{os.getpid()}").touch()
        while len(list(folder.glob(f"{place}.*"))) < WORKERS:
            time.sleep(0.01)

    def train(trial: tune.Trial) -> dict[str, float]:
        assert array.sum() == array.size
        meet("read")
        kib = Path("/proc/self/smaps_rollup").read_text().partition("\nPss:")[2].split()[0]
        meet("measured")
        return {"mb": int(kib) * 1024 / 1e6}

    results = tune.run(
        train,
        metric="mb",
        mode="min",
        num_samples=WORKERS,
        cpus=WORKERS,
        dir=folder / "experiment",
        quiet=True,
    )
    print(sum(trial.metrics["mb"] for trial in results.trials))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
