"""Ray's callbacks for Lightning, and what lets it run in a TorchTrainer."""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from tune.ray._boosting import Metrics, picked
from tune.ray._checkpoint import Checkpoint
from tune.ray._session import get_context, report
from tune.ray._torch import get_device


def _lightning() -> Any:
    """A Trainer refuses the classes of the other package, so take the one that is in use."""
    if "pytorch_lightning" not in sys.modules or "lightning.pytorch" in sys.modules:
        try:
            return importlib.import_module("lightning.pytorch")
        except ModuleNotFoundError:
            pass
    return importlib.import_module("pytorch_lightning")


_PACKAGE = _lightning()
_ENVIRONMENTS = importlib.import_module(f"{_PACKAGE.__name__}.plugins.environments")


def _report(metrics: Mapping[str, Any], trainer: Any, filename: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if filename is not None:
            trainer.save_checkpoint(os.path.join(folder, filename), weights_only=False)
        report(metrics, Checkpoint(folder))


class TuneReportCheckpointCallback(_PACKAGE.Callback):  # type: ignore[name-defined,misc]
    def __init__(
        self,
        metrics: Metrics = None,
        filename: str = "checkpoint",
        save_checkpoints: bool = True,
        on: str | list[str] = "validation_end",
    ) -> None:
        self._metrics, self._filename = metrics, filename if save_checkpoints else None
        for event in [on] if isinstance(on, str) else on:
            if not hasattr(_PACKAGE.Callback, f"on_{event}"):
                raise ValueError(
                    f'Lightning has no event "{event}". Use one such as "validation_end".'
                )
            setattr(self, f"on_{event}", self._on_event)

    def _on_event(self, trainer: Any, *_: object, **__: object) -> None:
        if not trainer.sanity_checking and (
            metrics := picked(trainer.callback_metrics, self._metrics)
        ):
            _report(metrics, trainer, self._filename)


class TuneReportCallback(TuneReportCheckpointCallback):
    def __init__(self, metrics: Metrics = None, on: str | list[str] = "validation_end") -> None:
        super().__init__(metrics, save_checkpoints=False, on=on)


class RayTrainReportCallback(_PACKAGE.Callback):  # type: ignore[name-defined,misc]
    CHECKPOINT_NAME = "checkpoint.ckpt"

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        counts = {"epoch": trainer.current_epoch, "step": trainer.global_step}
        _report({**trainer.callback_metrics, **counts}, trainer, self.CHECKPOINT_NAME)


class RayDDPStrategy(_PACKAGE.strategies.DDPStrategy):  # type: ignore[name-defined,misc]
    @property
    def root_device(self) -> Any:
        return get_device()

    @property
    def distributed_sampler_kwargs(self) -> dict[str, int]:
        return {"num_replicas": self.world_size, "rank": self.global_rank}


class RayLightningEnvironment(_ENVIRONMENTS.LightningEnvironment):  # type: ignore[name-defined,misc]
    """tune has started the workers, and given them their ranks."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def world_size(self) -> int:
        return int(get_context().get_world_size())

    def global_rank(self) -> int:
        return int(get_context().get_world_rank())

    def teardown(self) -> None:
        """Lightning's own would delete WORLD_SIZE."""


def prepare_trainer(trainer: Any) -> Any:
    if not isinstance(trainer.strategy, RayDDPStrategy) or not isinstance(
        trainer.strategy.cluster_environment, RayLightningEnvironment
    ):
        raise RuntimeError(
            "give the Trainer strategy=RayDDPStrategy() and plugins=[RayLightningEnvironment()]."
        )
    return trainer
