"""A PyTorch trainable whose every result depends on all of its state and generators."""

import os
import random
import zlib

import numpy as np
import torch
from torch.optim import lr_scheduler

SCHEDULES = {
    "exponential": lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.9),
    "lambda": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: step / (step + 2)),
}


def regress(trial):
    config = trial.config
    layers = [torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2)]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(8, 1)).to(trial.device)
    optimizer = torch.optim.Adam(model.parameters(), config["lr"], **config.get("adam", {}))
    own = np.random.default_rng(trial.seed)
    schedule = SCHEDULES[config["schedule"]](optimizer) if config.get("schedule") else None
    trial.track(
        model=model, optimizer=optimizer, own=own, **({"schedule": schedule} if schedule else {})
    )
    while True:
        inputs = torch.randn(16, 4) * random.uniform(1, 2) + np.random.rand() + own.random()
        inputs = inputs.to(trial.device)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        lr = optimizer.param_groups[0]["lr"]
        told_lr = schedule.get_last_lr()[0] if schedule else lr
        optimizer.step()
        if schedule:
            schedule.step()
        weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
        steps = next(iter(optimizer.state.values()))["step"]
        trial.report(
            {
                "score": -loss.detach(),
                "lr": np.float64(lr),
                "told_lr": told_lr,
                "steps": steps,
                "steps_on": str(steps.device),
                "weights": np.uint32(zlib.crc32(weights.numpy().tobytes())),
                "device": str(loss.device),
                "pid": os.getpid(),
            }
        )


def memorise(trial):
    """Learns random labels by heart, and is scored on the half of them that it has not seen."""
    rows = trial.cached(
        "rows",
        lambda: torch.utils.data.TensorDataset(torch.randn(600, 32), torch.randint(2, (600,))),
    )
    model = torch.nn.Sequential(torch.nn.Linear(32, 128), torch.nn.ReLU(), torch.nn.Linear(128, 2))
    optimizer = torch.optim.Adam(model.parameters(), trial.config["lr"])
    trial.track(model=model, optimizer=optimizer)
    seen, unseen = (rows[half.indices] for half in torch.utils.data.random_split(rows, [300, 300]))

    def accuracy(inputs, labels):
        return (model(inputs).argmax(1) == labels).float().mean()

    while trial.iteration < 6:
        for _ in range(30):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(seen[0]), seen[1]).backward()
            optimizer.step()
        trial.report({"score": accuracy(*unseen), "train_accuracy": accuracy(*seen)})
