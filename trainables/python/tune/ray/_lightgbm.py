"""Ray's callback for LightGBM. Metrics are named like "valid-l2"."""

from __future__ import annotations

import os
from typing import Any

import lightgbm

from tune.ray._boosting import RoundReporter
from tune.ray._checkpoint import Checkpoint


class TuneReportCheckpointCallback(RoundReporter):
    CHECKPOINT_NAME = "model.txt"

    @classmethod
    def get_model(cls, checkpoint: Checkpoint, filename: str = CHECKPOINT_NAME) -> Any:
        return lightgbm.Booster(model_file=os.path.join(checkpoint.path, filename))

    def __call__(self, env: Any) -> None:
        values: dict[str, float] = {}
        for data, name, value, _, *spread in env.evaluation_result_list or ():
            if spread and spread[0] is not None:  # from lightgbm.cv
                values |= {f"{data}-{name}-mean": value, f"{data}-{name}-stdv": spread[0]}
            else:
                values[f"{data}-{name}"] = value
        is_last = self._saves_at_end and env.iteration == env.end_iteration - 1
        self._report(values, env.model if is_last or self._is_due(env.iteration) else None)
