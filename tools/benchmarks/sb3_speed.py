"""Prints the steps a second of Stable-Baselines3, given the parameters of our `ppo` or `sac`.

Usage: sb3_speed.py ALGORITHM STEPS ITERATIONS PARAMETERS
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env


def make(algorithm: str, params: dict[str, Any]) -> Any:
    shared = {
        "learning_rate": params["lr"],
        "policy_kwargs": {"net_arch": params["model"]["fcnet_hiddens"]},
        "device": "cpu",
    }
    if algorithm == "sac":
        return SAC(
            "MlpPolicy",
            "Pendulum-v1",
            batch_size=params["train_batch_size"],
            learning_starts=params["num_steps_sampled_before_learning_starts"],
            **shared,
        )
    copies = params["num_envs_per_env_runner"]
    return PPO(
        "MlpPolicy",
        make_vec_env("Pendulum-v1", copies),
        n_steps=params["train_batch_size"] // copies,
        batch_size=params["minibatch_size"],
        n_epochs=params["num_epochs"],
        **shared,
    )


def main(algorithm: str, steps: int, iterations: int, params: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as ours does
    model = make(algorithm, params)
    model.learn(steps)
    start = time.perf_counter()
    model.learn(steps * iterations, reset_num_timesteps=False)
    print(steps * iterations / (time.perf_counter() - start))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4]))
