"""Steps a second of PPO and SAC on one thread, beside Stable-Baselines3 with the same settings."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from statistics import median
from typing import Any

from tools.benchmarks import peers
from tools.benchmarks.measuring import figure, print_table, results_of, spread

PPO = {"lr": 3e-4, "num_envs_per_env_runner": 8, "train_batch_size": 4096}
SAC = {
    "lr": 3e-4,
    "min_sample_timesteps_per_iteration": 500,
    "num_steps_sampled_before_learning_starts": 100,
}
# The label, the algorithm, the steps of one iteration, and the parameters.
CASES: list[tuple[str, str, int, dict[str, Any]]] = [
    (
        "PPO, 64 x 64, 10 epochs of 64",
        "ppo",
        4096,
        {**PPO, "minibatch_size": 64, "num_epochs": 10, "model": {"fcnet_hiddens": [64, 64]}},
    ),
    (
        "PPO, 256 x 256, 30 epochs of 128",
        "ppo",
        4096,
        {**PPO, "minibatch_size": 128, "num_epochs": 30, "model": {"fcnet_hiddens": [256, 256]}},
    ),
    (
        "SAC, 256 x 256, batches of 256",
        "sac",
        500,
        {**SAC, "train_batch_size": 256, "model": {"fcnet_hiddens": [256, 256]}},
    ),
]
# One more comes first, and is not timed.
ITERATIONS = 2


def our_rate(algorithm: str, steps: int, params: dict[str, Any]) -> float:
    config = {
        "trainable": algorithm,
        "param_space": {"env": "Pendulum-v1", **params},
        "metric": "timesteps_total",
        "mode": "max",
        "stop": {"training_iteration": ITERATIONS + 1},
    }
    rows = results_of(config)
    return ITERATIONS * steps / float(rows[-1]["time_total_s"] - rows[0]["time_total_s"])


def their_rate(algorithm: str, steps: int, params: dict[str, Any]) -> float:
    command = [
        str(peers.PYTHON),
        str(peers.HERE / "sb3_speed.py"),
        algorithm,
        str(steps),
        str(ITERATIONS),
        json.dumps(params),
    ]
    return float(
        subprocess.check_output(
            command, env={**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        )
    )


def run(runs: int) -> None:
    version = peers.install("stable-baselines3")
    rows = [["steps/s on Pendulum", "tune", f"Stable-Baselines3 {version}", "faster by"]]
    for label, algorithm, steps, params in CASES:
        print(label, file=sys.stderr)
        ours, theirs = zip(
            *(
                (our_rate(algorithm, steps, params), their_rate(algorithm, steps, params))
                for _ in range(runs)
            )
        )
        rows.append(
            [label, spread(ours), spread(theirs), f"{figure(median(ours) / median(theirs))} times"]
        )
    print_table(rows)
