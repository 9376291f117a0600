"""Makes a Lightning Trainer train across the trial's workers, wherever tune has placed those."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from tune._worker.trial import Trial


def join_group(lightning: Any, trial: Trial, trainer: Any) -> None:
    strategy, strategies = trainer.strategy, lightning.strategies
    if trial.world_size == 1:
        if trainer.world_size > 1 or getattr(strategy, "_start_method", "popen") != "popen":
            raise RuntimeError(
                "this Trainer would start processes of its own, which could not report. Let tune "
                'start them, with "workers" in resources_per_trial, or give the Trainer devices=1.'
            )
        return

    environments = importlib.import_module(f"{lightning.__name__}.plugins.environments")

    class Environment(environments.LightningEnvironment):  # type: ignore[name-defined,misc]
        def world_size(self) -> int:
            return trial.world_size

        def global_rank(self) -> int:
            return trial.rank

        def teardown(self) -> None:
            """Lightning's own would delete WORLD_SIZE."""

    if not isinstance(strategy, strategies.ParallelStrategy):
        strategy = strategies.DDPStrategy()
    if hasattr(strategy, "_start_method"):
        strategy._start_method = "popen"
    # Lightning counts nodes times devices, but nodes may hold different numbers of workers. So it
    # is told of one node, on which each worker finds its own device at its local rank.
    is_on_gpu = isinstance(trainer.accelerator, lightning.accelerators.CUDAAccelerator)
    device = sys.modules["torch"].device(trial.device if is_on_gpu else "cpu")
    strategy.parallel_devices = [device] * trial.world_size
    strategy.cluster_environment = Environment()
    connector = trainer._accelerator_connector
    connector.strategy, connector._num_nodes_flag = strategy, 1
    connector._lazy_init_strategy()


def mean_over_ranks(metrics: dict[str, float], world_size: int) -> dict[str, float]:
    """Without `sync_dist`, each rank logs only for its own part of the data."""
    if world_size == 1:
        return metrics
    gathered: list[Any] = [None] * world_size
    sys.modules["torch"].distributed.all_gather_object(gathered, metrics)
    values = {name: [each[name] for each in gathered if name in each] for name in gathered[0]}
    return {
        name: each[0] if len(set(each)) == 1 else sum(each) / len(each)
        for name, each in values.items()
    }
