"""A small network on two spirals. It is written for one trial, and many train at once."""

from typing import Any

import torch
from torch import Tensor, nn

import tune


def spirals(count: int) -> tuple[Tensor, Tensor]:
    labels = torch.arange(count) % 2
    radius = torch.rand(count)
    angle = 9 * radius + torch.pi * labels + 0.5 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], 1), labels


def loss(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(x), y)


def scores(model: nn.Module, x: Tensor, y: Tensor) -> dict[str, Tensor]:
    return {"loss": loss(model, x, y), "accuracy": (model(x).argmax(1) == y).float().mean()}


class Sweep(tune.Stacked):
    shared = ("width",)

    def setup(self, config: Any) -> None:
        self.training = [each.to(self.device) for each in spirals(3200)]
        self.held_out = [each.to(self.device) for each in spirals(500)]

    def build(self, config: Any) -> tuple[nn.Module, dict[str, float]]:
        width = config["width"]
        model = nn.Sequential(
            nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2)
        )
        return model, {"lr": config["lr"], "weight_decay": config["weight_decay"]}

    def step(self, stack: Any) -> Any:
        for x, y in stack.batches(*self.training, size=16):
            stack.update(loss, x, y)
        return stack.evaluate(scores, *self.held_out)
