"""What Ray's callbacks for XGBoost and LightGBM share."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

from tune.ray._checkpoint import Checkpoint
from tune.ray._session import report

#: The names to report, or a dict from each new name to the library's.
Metrics = Any


def picked(values: Mapping[str, Any], metrics: Metrics) -> dict[str, Any]:
    if not metrics:
        return dict(values)
    names = [metrics] if isinstance(metrics, str) else metrics
    pairs = names.items() if isinstance(names, Mapping) else zip(names, names)
    return {new: values[old] for new, old in pairs if old in values}


class RoundReporter:
    CHECKPOINT_NAME: str

    def __init__(
        self,
        metrics: Metrics = None,
        filename: str | None = None,
        frequency: int = 0,
        checkpoint_at_end: bool = True,
        results_postprocessing_fn: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    ) -> None:
        self._metrics, self._filename = metrics, filename or self.CHECKPOINT_NAME
        self._frequency, self._saves_at_end = frequency, checkpoint_at_end
        self._postprocess = results_postprocessing_fn

    def _is_due(self, number: int) -> bool:
        return self._frequency > 0 and (number + 1) % self._frequency == 0

    def _report(self, values: Mapping[str, Any], model: Any) -> None:
        """With a checkpoint, unless `model` is None."""
        metrics = picked(values, self._metrics)
        if self._postprocess is not None:
            metrics = self._postprocess(metrics)
        if model is None:
            report(metrics)
            return
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(os.path.join(folder, self._filename))
            report(metrics, Checkpoint(folder))
