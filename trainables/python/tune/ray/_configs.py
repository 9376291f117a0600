"""Ray's configuration classes. _experiment.py translates them."""

from __future__ import annotations

import datetime
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Ignored:
    """Stands for a class that changes only what Ray prints or uploads."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def add_metric_column(self, *_: object, **__: object) -> None:
        pass

    add_parameter_column = add_metric_column


@dataclass
class TuneConfig:
    mode: str | None = None
    metric: str | None = None
    search_alg: Any = None
    scheduler: Any = None
    num_samples: int = 1
    max_concurrent_trials: int | None = None
    time_budget_s: float | datetime.timedelta | None = None
    #: By default processes are reused, and a class's objects are not.
    reuse_actors: bool | None = None
    trial_name_creator: Callable[[Any], str] | None = None
    trial_dirname_creator: Callable[[Any], str] | None = None


@dataclass
class FailureConfig:
    max_failures: int = 0
    fail_fast: bool | str = False


@dataclass
class CheckpointConfig:
    num_to_keep: int | None = None
    checkpoint_score_attribute: str | None = None
    checkpoint_score_order: str = "max"
    checkpoint_frequency: int | None = 0
    checkpoint_at_end: bool | None = None


@dataclass
class RunConfig:
    name: str | None = None
    storage_path: str | os.PathLike[str] | None = None
    storage_filesystem: Any = None
    failure_config: FailureConfig | None = None
    checkpoint_config: CheckpointConfig | None = None
    sync_config: Any = None
    verbose: int | None = None
    stop: Any = None
    callbacks: list[Any] | None = None
    progress_reporter: Any = None
    log_to_file: Any = False
    worker_runtime_env: dict[str, Any] | None = None


@dataclass
class ScalingConfig:
    num_workers: int = 1
    use_gpu: bool = False
    resources_per_worker: dict[str, float] | None = None
    placement_strategy: str = "PACK"
    trainer_resources: dict[str, float] | None = None
    accelerator_type: str | None = None


@dataclass
class PlacementGroupFactory:
    bundles: list[dict[str, float]]
    strategy: str = "PACK"
