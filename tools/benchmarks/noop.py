"""The Python twin of the built-in `noop`, and of the function in ray_noop.py."""

import tune


def train(trial: tune.Trial) -> None:
    for _ in range(trial.config["steps"]):
        trial.report({"score": trial.config["x"]})
