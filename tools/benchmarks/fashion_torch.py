"""fashion_mlp in PyTorch: as a trainable, and as a plain program that knows nothing of tune.

Usage: fashion_torch.py CONFIG...   Trains each JSON config on the GPU, and prints its accuracy.
"""

from __future__ import annotations

import gzip
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    import tune

DATA = Path(__file__).resolve().parents[2] / "build/share/tune/fashion-mnist"
TRAINING = 50_000


def load(device: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header: int) -> torch.Tensor:
        data = bytearray(gzip.decompress((DATA / name).read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header).to(device)

    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return pixels, read("train-labels-idx1-ubyte.gz", 8).long()


class Learner:
    def __init__(self, config: dict[str, Any], data: tuple[torch.Tensor, torch.Tensor]) -> None:
        self.pixels, self.labels = data
        self.batch_size = config["batch_size"]
        width, dropout = config["model"]["width"], config["model"]["dropout"]
        nn = torch.nn
        layers = [nn.Linear(784, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 10)]
        self.net = nn.Sequential(*layers).to(self.pixels.device)
        self.adam = torch.optim.Adam(self.net.parameters(), config["lr"])

    def epoch(self) -> torch.Tensor:
        """Returns the accuracy on the held-out images."""
        self.net.train()
        for rows in torch.randperm(TRAINING).to(self.pixels.device).split(self.batch_size):
            self.adam.zero_grad()
            logits = self.net(self.pixels[rows] / 255)
            torch.nn.functional.cross_entropy(logits, self.labels[rows]).backward()
            self.adam.step()
        self.net.eval()
        with torch.no_grad():
            guesses = self.net(self.pixels[TRAINING:] / 255).argmax(1)
        return (guesses == self.labels[TRAINING:]).double().mean()


def train(trial: tune.Trial) -> None:
    learner = Learner(trial.config, trial.cached("data", lambda: load(trial.device)))
    trial.track(model=learner.net, optimizer=learner.adam)
    while trial.iteration < trial.config.get("epochs", 100):
        accuracy = learner.epoch()
        trial.report({"accuracy": accuracy, "device": str(accuracy.device)})


def main(configs: list[dict[str, Any]]) -> None:
    data = load("cuda")
    for config in configs:
        learner = Learner(config, data)
        print(max(learner.epoch().item() for _ in range(config["epochs"])))


if __name__ == "__main__":
    main([json.loads(word) for word in sys.argv[1:]])
