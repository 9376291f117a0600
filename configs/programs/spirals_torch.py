"""A small PyTorch network that tells two noisy spirals apart. An iteration is one epoch."""

from __future__ import annotations

import torch
from torch import nn

import tune


def make_spirals(count: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(2, (count,))
    radii = torch.rand(count).sqrt()
    angles = 10 * radii + torch.pi * labels
    points = 3 * radii[:, None] * torch.stack([angles.cos(), angles.sin()], dim=1)
    return (points + 0.15 * torch.randn(count, 2)).to(device), labels.to(device)


def train(trial: tune.Trial) -> None:
    config = trial.config
    points, labels = trial.cached("training", lambda: make_spirals(4000, trial.device))
    test_points, test_labels = trial.cached("test", lambda: make_spirals(2000, trial.device))
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    ).to(trial.device)
    optimizer = torch.optim.AdamW(model.parameters(), config["lr"])
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.97)
    trial.track(model=model, optimizer=optimizer, schedule=schedule)

    while True:
        for batch in torch.randperm(len(points)).split(config["batch_size"]):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(points[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            logits = model(test_points)
        accuracy = (logits.argmax(dim=1) == test_labels).float().mean()
        trial.report(
            {"loss": nn.functional.cross_entropy(logits, test_labels), "accuracy": accuracy}
        )
