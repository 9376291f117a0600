"""PyTorch Lightning: `tune.lightning.fit(trial, trainer, model, …)` for `trainer.fit(model, …)`."""

from __future__ import annotations

from typing import Any

from tune._frameworks.framework_run import check_is_trial
from tune._frameworks.lightning_fit import Fit
from tune._worker.trial import Trial

__all__ = ["fit"]


def fit(trial: Trial, trainer: Any, model: Any, *arguments: Any, **keywords: Any) -> None:
    """Runs `trainer.fit`, and reports all that the module logs after each validation.

    tune saves, restores and stops the training. It returns when that has come to its end, or to
    `max_t` or `stop`. If the trial is pruned or paused, the code after it does not run.
    """
    check_is_trial(trial, "tune.lightning.fit")
    Fit(trial, trainer).run(model, *arguments, **keywords)
