"""The returns that PPO, DDPG and SAC reach, over 100 evaluation episodes."""

from __future__ import annotations

from typing import Any

from tools.benchmarks.measuring import print_table, results_of, spread

RETURN = "env_runners/episode_return_mean"
# The algorithm, its steps, the steps of one iteration, and what is not left at its default.
TASKS: list[tuple[str, int, int, dict[str, Any]]] = [
    ("ppo", 200_000, 4000, {"env": "Pendulum-v1", "gamma": 0.9, "lr": 1e-3}),
    ("ddpg", 20_000, 1000, {"env": "Pendulum-v1", "gamma": 0.98}),
    ("sac", 20_000, 1000, {"env": "Pendulum-v1"}),
    ("ppo", 100_000, 4000, {"env": "CartPole-v1"}),
]


def run(runs: int) -> None:
    rows = [["algorithm", "settings", "steps", "return"]]
    for algorithm, steps, steps_each, params in TASKS:
        evaluation = {"evaluation_interval": steps // steps_each, "evaluation_duration": 100}
        config = {
            "trainable": algorithm,
            "param_space": {**params, **evaluation},
            "metric": RETURN,
            "mode": "max",
            "num_samples": runs,
            "stop": {"timesteps_total": steps},
        }
        ends = [row for row in results_of(config) if "evaluation" in row["metrics"]]
        returns = [
            row["metrics"]["evaluation"]["env_runners"]["episode_return_mean"] for row in ends
        ]
        settings = ", ".join(
            value if name == "env" else f"`{name}` {value}" for name, value in params.items()
        )
        rows.append(
            [
                algorithm,
                settings,
                f"{steps:,}",
                spread(returns),
            ]
        )
    print_table(rows)
