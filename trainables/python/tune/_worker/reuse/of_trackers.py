"""The runs of W&B and MLflow. Each ends with its trial, and as failed only if that failed."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from tune._worker.errors import is_halt
from tune._worker.reuse.shared import Shared, attribute


def _get_wandb(wandb: Any) -> dict[str, Any]:
    return {"run": wandb.run, "has_session": wandb.sdk.wandb_setup._singleton is not None}


def _end_wandb(exit_code: int, wandb: Any, saved: dict[str, Any]) -> None:
    if wandb.run is not None and wandb.run is not saved["run"]:
        wandb.run.finish(exit_code=exit_code)
    if not saved["has_session"]:
        wandb.teardown(exit_code)  # a session reads the WANDB_ variables only once


def _get_mlflow(fluent: Any) -> list[str]:
    return [run.info.run_id for run in fluent._active_run_stack.get()]


def _end_mlflow(status: str, fluent: Any, saved: list[str]) -> None:
    while (run := fluent.active_run()) is not None and run.info.run_id not in saved:
        fluent.end_run(status)


TABLE: dict[str, list[Shared]] = {
    "wandb": [
        Shared(
            "the W&B run",
            _get_wandb,
            functools.partial(_end_wandb, 0),
            functools.partial(_end_wandb, 1),
        )
    ],
    "mlflow.tracking.fluent": [
        Shared(
            "the MLflow run",
            _get_mlflow,
            functools.partial(_end_mlflow, "FINISHED"),
            functools.partial(_end_mlflow, "FAILED"),
        ),
        attribute("_active_experiment_id"),
    ],
    "mlflow.tracking._tracking_service.utils": [attribute("_tracking_uri")],
}


def _excuse_halts_in_wandb(module: Any) -> None:
    leave = module.Run.__exit__

    @functools.wraps(leave)
    def leave_well(run: Any, kind: Any, error: Any, traceback: Any) -> Any:
        leave(run, *((None, None, None) if is_halt(error) else (kind, error, traceback)))

    module.Run.__exit__ = leave_well


def _excuse_halts_in_mlflow(module: Any) -> None:
    """Both `with mlflow.start_run()` and Lightning's logger end their run through the client."""
    end = module.MlflowClient.set_terminated

    @functools.wraps(end)
    def end_well(client: Any, run_id: str, status: Any = None, *more: Any, **named: Any) -> Any:
        is_excused = status == "FAILED" and is_halt(sys.exc_info()[1])
        return end(client, run_id, "FINISHED" if is_excused else status, *more, **named)

    module.MlflowClient.set_terminated = end_well


#: To call with each of these modules once it is imported.
PATCHES: dict[str, Callable[[Any], None]] = {
    "wandb.sdk.wandb_run": _excuse_halts_in_wandb,
    "mlflow.tracking.client": _excuse_halts_in_mlflow,
}
