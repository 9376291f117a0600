"""Ray's view of a trial and its results, for callbacks, stoppers and the analysis."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tune.ray._checkpoint import Checkpoint


@dataclass(frozen=True)
class Naming:
    """How an experiment's trials are named, in the driver and in the workers alike."""

    experiment: str
    trainable: str
    seed: int
    name_creator: Callable[[Trial], str] | None = None

    def trial_id(self, number: int) -> str:
        return f"{self.seed % 16**5:05x}_{number:05}"


class Trial:
    PENDING, RUNNING, PAUSED, TERMINATED, ERROR = (
        "PENDING",
        "RUNNING",
        "PAUSED",
        "TERMINATED",
        "ERROR",
    )

    def __init__(self, naming: Naming, number: int, config: dict[str, Any], dir: Path) -> None:
        self._naming = naming
        self.trial_id = naming.trial_id(number)
        self.trainable_name = naming.trainable
        self.experiment_dir_name = naming.experiment
        self.experiment_tag = str(number)
        self.config = config
        self.path = self.local_path = self.logdir = str(dir)
        self.status: str = self.PENDING
        self.last_result: dict[str, Any] = {}
        self.checkpoint: Checkpoint | None = None
        self.error_file: str | None = None

    @property
    def evaluated_params(self) -> dict[str, Any]:
        return flattened(self.config)

    def is_finished(self) -> bool:
        return self.status in (self.TERMINATED, self.ERROR)

    def __repr__(self) -> str:
        create = self._naming.name_creator
        return create(self) if create else f"{self.trainable_name}_{self.trial_id}"


def with_automatic_fields(result: Mapping[str, Any], trial_id: str) -> dict[str, Any]:
    """Adds those that the worker has left out, since they follow from the others."""
    date = datetime.datetime.fromtimestamp(result.get("timestamp", 0)).astimezone()
    return {
        "done": False,
        "checkpoint_dir_name": None,
        **result,
        "trial_id": trial_id,
        "experiment_tag": str(int(trial_id.rpartition("_")[2])),
        "date": date.strftime("%Y-%m-%d_%H-%M-%S"),
        "node_ip": "127.0.0.1",
    }


def flattened(values: Mapping[str, Any], prefix: str = "", delimiter: str = "/") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flat.update(flattened(value, f"{prefix}{key}{delimiter}", delimiter))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
