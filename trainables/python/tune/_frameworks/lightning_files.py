"""Keeps the files of one trial's Lightning callbacks and loggers apart from other trials'."""

from __future__ import annotations

import os
from typing import Any

from tune._frameworks.framework_run import folder_of_trial
from tune._worker.trial import Trial


def claim_log_folders(lightning: Any, trainer: Any) -> None:
    """Trials that start together would all take the same next free `version_N`."""
    numbered = (lightning.loggers.CSVLogger, lightning.loggers.TensorBoardLogger)
    for logger in trainer.loggers:
        if not isinstance(logger, numbered) or logger._version is not None:
            continue
        while trainer.is_global_zero and "://" not in logger.log_dir:
            try:
                os.makedirs(logger.log_dir)
                break
            except FileExistsError:
                logger._version = logger.version + 1


def move_model_checkpoints(lightning: Any, trial: Trial, trainer: Any) -> None:
    """Otherwise `ckpt_path="best"` could load another trial's weights."""
    for callback in _model_checkpoints(lightning, trainer):
        if "://" not in str(callback.dirpath):
            callback.dirpath = folder_of_trial(trial, callback.dirpath, "lightning")
            # Or best.ckpt would keep what a clone has discarded, beside a best-v1.ckpt.
            is_alone = len(_model_checkpoints(lightning, trainer)) == 1
            callback._enable_version_counter &= not (is_alone and callback.save_top_k == 1)


def forget_foreign_bests(lightning: Any, trainer: Any, states: dict[str, Any]) -> None:
    """Drops a saved ModelCheckpoint's state if its files are a donor's, or are gone."""
    for callback in _model_checkpoints(lightning, trainer):
        state = states.get(callback.state_key, {})
        best = state.get("best_model_path")
        is_gone = best and "://" not in best and not os.path.exists(best)
        if state.get("dirpath") != callback.dirpath or is_gone:
            states.pop(callback.state_key, None)


def _model_checkpoints(lightning: Any, trainer: Any) -> list[Any]:
    kind = lightning.callbacks.ModelCheckpoint
    return [each for each in trainer.callbacks if isinstance(each, kind)]
