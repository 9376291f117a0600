"""Hugging Face: `tune.transformers.train(trial, trainer)` for `trainer.train()`."""

from __future__ import annotations

from typing import Any

from tune._frameworks.framework_run import check_is_trial
from tune._frameworks.transformers_train import Training
from tune._worker.trial import Trial

__all__ = ["train"]


def train(trial: Trial, trainer: Any, /, **keywords: Any) -> Any:
    """Runs `trainer.train`, and reports after each evaluation: "eval_loss" and so on.

    tune saves, restores and stops the training. It returns the `TrainOutput` when that has come to
    its end, or to `max_t` or `stop`. If the trial is pruned or paused, the code after it does not
    run. Each checkpoint opens with `from_pretrained`.
    """
    check_is_trial(trial, "tune.transformers.train")
    return Training(trial, trainer).run(**keywords)
