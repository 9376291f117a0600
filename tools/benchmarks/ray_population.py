"""PBT and PB2 under Ray Tune.

Usage: ray_population.py FOLDER exploit BYTES SECONDS STEP_S
       ray_population.py FOLDER proposal ROWS

Run it only through `isolated`. It leaves its figures in FOLDER/figures.json.
"""

from __future__ import annotations

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import pandas
import ray
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining, pb2


def exploit(folder: Path, size: int, seconds: int, step_s: float) -> list[dict[str, Any]]:
    """The twin of `stamp` in population_worker.cpp: a class, since that is Ray's faster kind."""
    stamps = folder / "stamps.jsonl"

    class Stamp(tune.Trainable):  # type: ignore[misc]
        def setup(self, config: dict[str, float]) -> None:
            self.is_new_clone = False
            (folder / f"up_{self.trial_id}").touch()
            while len(list(folder.glob("up_*"))) < 2:
                time.sleep(0.001)

        def step(self) -> dict[str, float]:
            time.sleep(0 if self.is_new_clone else step_s)
            trial = int(self.trial_id[-1])
            row = {"trial": trial, "at": time.monotonic(), "cloned": self.is_new_clone}
            self.is_new_clone = False
            with stamps.open("a") as file:
                file.write(json.dumps(row) + "\n")
            return {"score": trial}

        def save_checkpoint(self, checkpoint_dir: str) -> None:
            Path(checkpoint_dir, "state").write_bytes(b" " * size)

        def load_checkpoint(self, checkpoint_dir: str) -> None:
            self.is_new_clone = len(Path(checkpoint_dir, "state").read_bytes()) == size

        def reset_config(self, new_config: dict[str, float]) -> bool:
            return True

    ray.init(num_cpus=2, include_dashboard=False)
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=2,
        hyperparam_mutations={"x": tune.uniform(0, 1)},
    )
    tune.Tuner(
        Stamp,
        tune_config=tune.TuneConfig(
            metric="score",
            mode="max",
            num_samples=2,
            scheduler=scheduler,
            reuse_actors=True,
            time_budget_s=seconds,
        ),
        run_config=tune.RunConfig(storage_path=str(folder)),
    ).fit()
    ray.shutdown()
    return [json.loads(line) for line in stamps.read_text().splitlines()]


def proposal(rows: int) -> float:
    """The twin of pb2_proposal.cpp: what PB2 does for one exploit."""
    chance = random.Random(0)
    bounds = dict.fromkeys("abcd", (0.0, 1.0))
    configs = [{name: chance.random() for name in bounds} for _ in range(4)]
    history = []
    for trial, config in enumerate(configs):
        score = 0.0
        for step in range(1, rows // 4 + 2):
            score += config["a"] + chance.gauss(0, 0.1)
            history.append({"Trial": str(trial), "Time": step, **config, "Reward": score})
    data = pandas.DataFrame(history)
    start = time.perf_counter()
    pb2._explore(data, bounds, None, "0", "1", configs[0])
    return time.perf_counter() - start


if __name__ == "__main__":
    where, kind, *numbers = sys.argv[1:]
    figures: object = (
        exploit(Path(where), int(numbers[0]), int(numbers[1]), float(numbers[2]))
        if kind == "exploit"
        else proposal(int(numbers[0]))
    )
    Path(where, "figures.json").write_text(json.dumps(figures))
