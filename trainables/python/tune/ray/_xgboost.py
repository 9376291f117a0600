"""Ray's callback for XGBoost. Metrics are named like "valid-logloss"."""

from __future__ import annotations

import os
from typing import Any

import xgboost

from tune.ray._boosting import RoundReporter
from tune.ray._checkpoint import Checkpoint


class TuneReportCheckpointCallback(RoundReporter, xgboost.callback.TrainingCallback):  # type: ignore[misc]
    CHECKPOINT_NAME = "model.ubj"
    # The last round's values, while its model has not been saved.
    _unsaved: dict[str, Any] | None = None

    @classmethod
    def get_model(cls, checkpoint: Checkpoint, filename: str = CHECKPOINT_NAME) -> Any:
        return xgboost.Booster(model_file=os.path.join(checkpoint.path, filename))

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        values = {
            f"{data}-{name}": curve[-1]
            for data, curves in evals_log.items()
            for name, curve in curves.items()
        }
        self._unsaved = None if self._is_due(epoch) else values
        self._report(values, model if self._is_due(epoch) else None)
        return False

    def after_training(self, model: Any) -> Any:
        """As in Ray, the last round is reported again with its model. xgboost.cv has none."""
        if self._saves_at_end and self._unsaved is not None and hasattr(model, "save_model"):
            self._report(self._unsaved, model)
        return model
