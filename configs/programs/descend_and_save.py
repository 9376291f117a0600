"""Descends x squared, and writes a checkpoint of its own after every second epoch."""

import json
import tempfile
from pathlib import Path

import tune


def train(trial: tune.Trial) -> None:
    state = {"epoch": 0, "x": 10.0}
    if trial.checkpoint:
        state = json.loads((trial.checkpoint / "state.json").read_text())
    for epoch in range(int(state["epoch"]) + 1, 19):
        state = {"epoch": epoch, "x": state["x"] * (1 - 2 * trial.config["lr"])}
        metrics = {"loss": state["x"] ** 2}
        if epoch % 2:
            trial.report(metrics)
            continue
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "state.json").write_text(json.dumps(state))
            trial.report(metrics, checkpoint=folder)
