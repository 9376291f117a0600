"""configs/programs/spirals_stacked.py as an ordinary loop, for one trial at a time."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn


def spirals(count: int) -> tuple[Tensor, Tensor]:
    labels = torch.arange(count) % 2
    radius = torch.rand(count)
    angle = 9 * radius + torch.pi * labels + 0.5 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], 1), labels


def train(trial: Any) -> None:
    (x, y), (test_x, test_y) = trial.cached("data", lambda: (spirals(3200), spirals(500)))
    config, width = trial.config, trial.config["width"]
    model = nn.Sequential(
        nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2)
    )
    adam = torch.optim.Adam(model.parameters(), config["lr"], weight_decay=config["weight_decay"])
    trial.track(model=model, optimizer=adam)
    while True:
        for rows in torch.randperm(len(x)).split(16):
            adam.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            adam.step()
        with torch.no_grad():
            outputs = model(test_x)
        accuracy = (outputs.argmax(1) == test_y).float().mean()
        trial.report({"loss": nn.functional.cross_entropy(outputs, test_y), "accuracy": accuracy})
