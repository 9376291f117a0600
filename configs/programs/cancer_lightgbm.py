"""LightGBM on scikit-learn's breast cancer table. An iteration is one boosting round."""

from __future__ import annotations

import lightgbm
import tune.lightgbm
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split


def train(trial: tune.Trial) -> None:
    x, valid_x, y, valid_y = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, **trial.config},
        lightgbm.Dataset(x, y),
        num_boost_round=300,
        valid_sets=[lightgbm.Dataset(valid_x, valid_y)],
        valid_names=["valid"],
        callbacks=[lightgbm.early_stopping(20), tune.lightgbm.callback(trial)],
    )
    booster.save_model(trial.dir / "model.txt")
