"""Writes format_1_built_ins.tar.xz: a short run of each built-in trainable that learns.

Usage: make_format_1_built_ins.py TUNE, where TUNE is the command as built from commit 906443f.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

AGENT = {"env": "Pendulum-v1", "model": {"fcnet_hiddens": [8, 8]}, "evaluation_interval": 1}
PPO = {**AGENT, "train_batch_size": 256, "lr": 0.01}
OFF_POLICY = {
    **AGENT,
    "train_batch_size": 16,
    "min_sample_timesteps_per_iteration": 100,
    "num_steps_sampled_before_learning_starts": 50,
}
PARAMS = {
    "ppo": PPO,
    "ppo_discrete": {**PPO, "env": "CartPole-v1"},
    "ddpg": OFF_POLICY,
    "sac": OFF_POLICY,
    "fashion_mlp": {"model": {"width": 2, "depth": 2}, "optimizer": {"kind": "sgd"}, "lr": 0.01},
}


def main(tune):
    with tempfile.TemporaryDirectory() as folder:
        for name, params in PARAMS.items():
            config = {
                "trainable": name.removesuffix("_discrete"),
                "param_space": params,
                "metric": "accuracy" if name == "fashion_mlp" else "timesteps_total",
                "mode": "max",
                "stop": {"training_iteration": 1},
                "tensorboard": False,
            }
            Path(folder, f"{name}.json").write_text(json.dumps(config))
            subprocess.run([tune, "run", f"{name}.json", "--quiet"], cwd=folder, check=True)
        with tarfile.open(Path(__file__).with_name("format_1_built_ins.tar.xz"), "w:xz") as archive:
            archive.add(folder, "project")


if __name__ == "__main__":
    main(sys.argv[1])
