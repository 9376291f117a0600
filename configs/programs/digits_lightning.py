"""A Lightning module on scikit-learn's digits. Only the last line is for tune."""

from __future__ import annotations

from typing import Any

import lightning
import torch
import tune.lightning
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(lightning.LightningModule):
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))

    def training_step(self, batch: Any) -> torch.Tensor:
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch: Any) -> None:
        logits = self.layers(batch[0])
        self.log("val_loss", nn.functional.cross_entropy(logits, batch[1]))
        self.log("val_accuracy", (logits.argmax(dim=1) == batch[1]).float().mean())

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameters(), self.hparams.lr)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20)]


def train(trial: tune.Trial) -> None:
    images, labels = load_digits(return_X_y=True)
    digits = TensorDataset(torch.tensor(images / 16).float(), torch.tensor(labels))
    training, validation = random_split(digits, [0.8, 0.2])
    batches = DataLoader(training, trial.config["batch_size"], shuffle=True)
    model = Classifier(trial.config["lr"])
    trainer = lightning.Trainer(max_epochs=20, default_root_dir=trial.dir)
    tune.lightning.fit(trial, trainer, model, batches, DataLoader(validation, 512))
