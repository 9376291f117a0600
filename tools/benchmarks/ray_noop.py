"""The no-op under Ray Tune, with reuse. Usage: ray_noop.py FOLDER KIND WORKERS TRIALS STEPS

Run it only through `isolated`. It leaves its figures in FOLDER/figures.json.
"""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from tools.benchmarks.memory import all_in_this_namespace_mib


def main(folder: Path, kind: str, workers: int, trials: int, steps: int) -> None:
    start = time.perf_counter()
    import ray  # here, because importing it is part of the time to the first result
    from ray import tune

    arrivals = folder / "arrivals"
    arrivals.mkdir()
    first_report = folder / "first_report"

    def await_peers() -> None:
        # Without this wait, the first worker would run every trial before the second is up.
        if len(os.listdir(arrivals)) == workers:
            return
        with first_report.open("a") as file:
            file.write(f"{time.perf_counter()}\n")
        (arrivals / str(os.getpid())).touch()
        while len(os.listdir(arrivals)) < workers:
            time.sleep(0.001)

    def function(config: dict[str, float]) -> None:
        await_peers()
        for _ in range(steps):
            tune.report({"score": config["x"]})

    class Class(tune.Trainable):  # type: ignore[misc]
        def setup(self, config: dict[str, float]) -> None:
            await_peers()

        def step(self) -> dict[str, float]:
            return {"score": self.config["x"], "done": self.iteration + 1 >= steps}

        def reset_config(self, new_config: dict[str, float]) -> bool:
            return True

    heard: list[float] = []
    memory: list[float] = []

    class Clock(tune.Callback):  # type: ignore[misc]
        def on_trial_result(self, *arguments: Any, **named: Any) -> None:
            heard.append(time.perf_counter())
            if not memory and len(heard) >= trials * steps // 2:
                memory.append(all_in_this_namespace_mib())
                # Measuring that is no part of its time.
                heard[0] += time.perf_counter() - heard[-1]

        def on_trial_complete(self, *arguments: Any, **named: Any) -> None:
            heard.append(time.perf_counter())

    ray.init(num_cpus=workers, include_dashboard=False)
    grid = tune.Tuner(
        function if kind == "function" else Class,
        param_space={"x": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(
            metric="score", mode="max", num_samples=trials, reuse_actors=True
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder),
            callbacks=[Clock()],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
    ray.shutdown()
    if [result.metrics["training_iteration"] for result in grid] != [steps] * trials:
        sys.exit("Ray did not run every step of every trial")

    # Both figures favour Ray: its rate leaves out starting and stopping, and its first result is
    # timed when a worker could have reported it, had it not waited for its peer.
    figures = {
        "rate": trials * steps / (heard[-1] - heard[0]),
        "memory_mib": memory[0],
        "first_result_s": min(map(float, first_report.read_text().split())) - start,
    }
    (folder / "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
