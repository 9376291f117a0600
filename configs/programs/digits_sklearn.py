"""A scikit-learn forest on its bundled digits, which grows by ten trees an iteration."""

from __future__ import annotations

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import tune


def train(trial: tune.Trial) -> None:
    images, test_images, labels, test_labels = trial.cached(
        "digits", lambda: train_test_split(*load_digits(return_X_y=True))
    )
    forest = RandomForestClassifier(**trial.config, warm_start=True, random_state=trial.seed)
    while trial.iteration < 18:
        forest.set_params(n_estimators=10 * (trial.iteration + 1)).fit(images, labels)
        trial.report({"accuracy": forest.score(test_images, test_labels)})
