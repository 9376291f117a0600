"""Stable-Baselines3's PPO under Ray Tune with reuse, with the settings of our `ppo`.

Usage: ray_ppo.py FOLDER WORKERS TRIALS ITERATIONS. Run it only through `isolated`. It leaves its
seconds in FOLDER/figures.json.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any


def train(config: dict[str, Any]) -> None:
    import torch
    from ray import tune
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as ours does
    environments = make_vec_env("Pendulum-v1", 8)
    model = PPO("MlpPolicy", environments, config["lr"], n_steps=500, batch_size=125, device="cpu")
    for _ in range(config["iterations"]):
        model.learn(4000, reset_num_timesteps=False)
        tune.report({"timesteps": model.num_timesteps})


def main(folder: Path, workers: int, trials: int, iterations: int) -> None:
    start = time.perf_counter()
    import ray  # here, because importing it is part of the time
    from ray import tune

    ray.init(num_cpus=workers, include_dashboard=False)
    results = tune.Tuner(
        train,
        param_space={"lr": tune.loguniform(1e-4, 3e-3), "iterations": iterations},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(folder)),
    ).fit()
    seconds = time.perf_counter() - start
    ray.shutdown()
    if results.errors:
        sys.exit(f"a trial failed: {results.errors[0]}")
    (folder / "figures.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
