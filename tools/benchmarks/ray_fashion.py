"""The quickstart's network in PyTorch, under Ray Tune with reuse. Usage: ray_fashion.py FOLDER JOB

Run it only through `isolated`. JOB is JSON: `data`, `workers`, and either `configs` or a `seed`
and a `target`. It leaves its figures in FOLDER/figures.json.
"""

from __future__ import annotations

import gzip
import json
import sys
import time
from pathlib import Path
from typing import Any


def load(folder: Path) -> tuple[Any, Any]:
    import numpy as np

    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return pixels, read("train-labels-idx1-ubyte.gz", 8).astype(np.int64)


def train(config: dict[str, Any], data: tuple[Any, Any]) -> None:
    """As fashion_mlp.cpp does it, but that it saves nothing."""
    import torch
    from ray import tune

    torch.set_flush_denormal(True)
    pixels, labels = map(torch.from_numpy, data)
    width, dropout = config["model"]["width"], config["model"]["dropout"]
    hidden = [torch.nn.Linear(784, width), torch.nn.ReLU(), torch.nn.Dropout(dropout)]
    net = torch.nn.Sequential(*hidden, torch.nn.Linear(width, 10))
    adam = torch.optim.Adam(net.parameters(), config["lr"])
    while True:
        net.train()
        for batch in torch.randperm(50_000).split(config["batch_size"]):
            logits = net(pixels.index_select(0, batch).float().div_(255))
            loss = torch.nn.functional.cross_entropy(logits, labels.index_select(0, batch))
            adam.zero_grad()
            loss.backward()
            adam.step()
        net.eval()
        with torch.no_grad():
            guesses = net(pixels[50_000:].float().div_(255)).argmax(1)
        adam.param_groups[0]["lr"] *= config["lr_decay"]
        tune.report({"accuracy": guesses.eq(labels[50_000:]).double().mean().item()})


def main(folder: Path, job: dict[str, Any]) -> None:
    start = time.perf_counter()
    import ray  # here, because importing it is part of the time
    from ray import tune
    from ray.tune.search import BasicVariantGenerator

    heard: list[tuple[float, float]] = []
    target = job.get("target", 2)

    class Watch(tune.Stopper):  # type: ignore[misc]
        def __call__(self, trial: str, result: dict[str, Any]) -> bool:
            heard.append((time.perf_counter() - start, result["accuracy"]))
            return False

        def stop_all(self) -> bool:
            return any(accuracy >= target for _, accuracy in heard)

    ray.init(num_cpus=job["workers"], include_dashboard=False)
    tune.Tuner(
        tune.with_parameters(train, data=load(Path(job["data"]))),
        param_space={
            "lr": tune.loguniform(1e-4, 1e-2),
            "lr_decay": tune.uniform(0.8, 1),
            "batch_size": tune.choice([128, 256]),
            "model": {"width": tune.choice([64, 128, 256]), "dropout": tune.quniform(0, 0.4, 0.1)},
        },
        tune_config=tune.TuneConfig(
            metric="accuracy",
            mode="max",
            num_samples=len(job["configs"]) if "configs" in job else 1000,
            reuse_actors=True,
            search_alg=BasicVariantGenerator(job.get("configs"), random_state=job.get("seed")),
            scheduler=tune.schedulers.ASHAScheduler(max_t=18, reduction_factor=3),
        ),
        run_config=tune.RunConfig(storage_path=str(folder), stop=Watch()),
    ).fit()
    ray.shutdown()
    (folder / "figures.json").write_text(json.dumps(heard))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
