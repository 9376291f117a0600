"""Stable-Baselines3's PPO on Gymnasium's BipedalWalker. An iteration is one batch."""

from __future__ import annotations

import json
from pathlib import Path

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import tune

COPIES = 4


def train(trial: tune.Trial) -> None:
    config = trial.config
    # The agent is built from the config and only its tensors are restored. PPO.load would bring the
    # donor's hyperparameters back with them.
    agent = PPO(
        "MlpPolicy",
        make_vec_env("BipedalWalker-v3", COPIES),
        learning_rate=config["lr"],
        gae_lambda=config["lambda"],
        clip_range=config["clip_param"],
        n_steps=config["train_batch_size"] // COPIES,
        device=trial.device,
        # The walkers cannot be saved, so a restored trial begins new episodes.
        seed=(trial.seed + trial.id + trial.iteration) % 2**31,
    )
    returns: list[float] = []

    def save(folder: Path) -> None:
        (folder / "progress.json").write_text(json.dumps([agent.num_timesteps, returns]))

    def load(folder: Path) -> None:
        agent.num_timesteps, returns[:] = json.loads((folder / "progress.json").read_text())

    trial.track(save, load, policy=agent.policy, optimizer=agent.policy.optimizer)
    while True:
        agent.learn(1, reset_num_timesteps=False)
        returns[:] = [*returns, *(episode["r"] for episode in agent.ep_info_buffer)][-20:]
        agent.ep_info_buffer.clear()
        trial.report(
            {
                "episode_return_mean": sum(returns) / len(returns) if returns else None,
                "timesteps_total": agent.num_timesteps,
                "lr": agent.policy.optimizer.param_groups[0]["lr"],
            }
        )
