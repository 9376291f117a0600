"""Steers one `trainer.fit` for a trial.

Lightning's callbacks run before an epoch is counted and before a plateau scheduler steps, so a
checkpoint from one of them resumes wrongly. This wraps a few methods of the trainer's own loops
instead: it reports when an epoch or a batch is wholly done, and resumes at that very place.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tune._frameworks import lightning_files
from tune._frameworks.framework_run import FrameworkRun
from tune._frameworks.lightning_data import DataPosition
from tune._frameworks.lightning_group import join_group, mean_over_ranks
from tune._shared.metrics import to_json_value
from tune._state import optim
from tune._state.module_state import ModuleState
from tune._state.optim.hooks import call_without_hooks, history_of
from tune._worker.trial import Trial

_FILE = "checkpoint.ckpt"


class _StopMidEpoch(Exception):
    pass


def _package_of(trainer: Any) -> Any:
    """The same library is installed under two names, whose classes do not mix."""
    for kind in type(trainer).__mro__:
        for name in ("lightning.pytorch", "pytorch_lightning"):
            if kind.__module__.startswith(f"{name}.") and kind.__name__ == "Trainer":
                return importlib.import_module(name)
    raise TypeError(
        f"tune.lightning.fit takes the trial, a Trainer and the model, but got a "
        f"{type(trainer).__name__} for the Trainer."
    )


class Fit:
    def __init__(self, trial: Trial, trainer: Any) -> None:
        self._lightning = _package_of(trainer)
        self._trial, self._trainer = trial, trainer
        self._loop, self._epoch_loop = trainer.fit_loop, trainer.fit_loop.epoch_loop
        if not hasattr(self._loop, "on_iteration_done"):
            raise RuntimeError("tune.lightning needs Lightning 2.5 or later.")
        self._run = FrameworkRun(trial, "tune.lightning.fit", self._save)
        generators = trial._attempt.worker.generators
        self._data = DataPosition(trainer, generators, self._run.notes.get("data", {}))
        self._module: ModuleState | None = None
        self._has_begun = self._has_validated = False
        self._metrics: dict[str, Any] = self._run.notes.get("metrics", {})

    def run(self, model: Any, *arguments: Any, **keywords: Any) -> None:
        trainer = self._trainer
        join_group(self._lightning, self._trial, trainer)
        lightning_files.claim_log_folders(self._lightning, trainer)
        if trainer.max_steps != -1:  # then its schedules count steps, whatever the batch size
            optim.current.step_ratio = 1
        call = inspect.signature(trainer.fit).bind(model, *arguments, **keywords)
        if self._run.checkpoint is not None:
            call.arguments["ckpt_path"] = self._run.checkpoint / _FILE
            if "weights_only" in call.signature.parameters:  # hyperparameters may be any object
                call.arguments["weights_only"] = False
        with self._steering():
            trainer.fit(*call.args, **call.kwargs)
        self._run.end()
        # A resumed fit may end without a validation, and the code after it may read these.
        for name, value in self._metrics.items():
            trainer.callback_metrics.setdefault(name, sys.modules["torch"].tensor(float(value)))

    @contextlib.contextmanager
    def _steering(self) -> Iterator[None]:
        wrappers: list[tuple[Any, str, Callable[..., None]]] = [
            (self._loop, "on_advance_start", self._start_epoch),
            (self._loop, "advance", self._train_epoch),
            (self._loop, "on_advance_end", self._end_epoch),
            (self._epoch_loop, "on_run_start", self._start_data),
            (self._epoch_loop, "on_advance_end", self._end_batch),
        ]
        for loop, name, wrapper in wrappers:
            setattr(loop, name, functools.partial(wrapper, getattr(loop, name)))
        # First, so that its `setup` comes before a ModelCheckpoint's.
        self._trainer.callbacks.insert(0, callback := self._make_callback())
        try:
            yield
        finally:
            self._trainer.callbacks.remove(callback)
            for loop, name, _ in wrappers:
                delattr(loop, name)

    def _make_callback(self) -> Any:
        fit, lightning = self, self._lightning

        class Tune(lightning.Callback):  # type: ignore[name-defined,misc]
            def setup(self, trainer: Any, model: Any, **_: Any) -> None:
                fit._module = ModuleState(model, fit._run.is_clone)
                lightning_files.move_model_checkpoints(lightning, fit._trial, trainer)

            def on_load_checkpoint(self, _trainer: Any, _model: Any, saved: Any) -> None:
                if fit._run.checkpoint is not None:
                    fit._adapt_callback_states(saved.get("callbacks", {}))

            def on_fit_start(self, _trainer: Any, _model: Any) -> None:
                fit._on_fit_start()

            def on_validation_end(self, trainer: Any, _model: Any) -> None:
                fit._has_validated = not trainer.sanity_checking

        return Tune()

    def _on_fit_start(self) -> None:
        """The weights are loaded by now, but not yet the optimizers."""
        trainer = self._trainer
        assert self._module is not None
        self._module.on_loaded(self._run.notes.get("module", {}))
        self._module.on_loop_start()
        trainer.should_stop |= self._run.is_resumed and self._run.notes.get("should_stop", False)
        fine_tuning = self._lightning.callbacks.BaseFinetuning
        if self._run.notes and any(isinstance(each, fine_tuning) for each in trainer.callbacks):
            for optimizer in trainer.optimizers:
                call_without_hooks(history_of(optimizer).on_groups_about_to_be_restored)

    def _adapt_callback_states(self, states: dict[str, Any]) -> None:
        lightning_files.forget_foreign_bests(self._lightning, self._trainer, states)
        for callback in self._trainer.callbacks:
            is_early_stopping = isinstance(callback, self._lightning.callbacks.EarlyStopping)
            if is_early_stopping and callback.state_key in states:
                states[callback.state_key]["patience"] = callback.patience

    # Lightning takes a StopIteration from any of these three for the end of the training.

    def _start_epoch(self, start: Callable[[], None]) -> None:
        if self._run.is_over:
            raise StopIteration
        if not self._has_begun:
            self._data.restore_loaders(self._run.is_resumed)
            if not self._data.resumes_within_epoch:
                self._run.begin()
        self._data.on_epoch_start()
        start()

    def _train_epoch(self, train: Callable[[], None]) -> None:
        if not self._has_begun and self._run.notes and not self._data.is_left_to_lightning:
            # Told that it is restarting, Lightning would keep the order that it drew during
            # set-up, and skip a plateau scheduler's step.
            for loop in (self._loop, self._epoch_loop, self._epoch_loop.val_loop):
                loop.on_iteration_done()
        try:
            train()
        except _StopMidEpoch:
            raise StopIteration from None

    def _end_epoch(self, end: Callable[[], None]) -> None:
        epoch = self._trainer.current_epoch
        end()
        self._data.on_epoch_end()
        is_last = self._loop.done
        if self._has_validated or not self._trainer.enable_validation:
            self._report(epoch, is_last)
        if is_last:
            raise StopIteration

    def _start_data(self, start: Callable[[Any], None], fetcher: Any) -> None:
        is_resuming = not self._has_begun and self._data.resumes_within_epoch
        self._has_begun = True
        if is_resuming:
            self._data.restore_epoch_start()
        self._data.on_data_start()
        start(fetcher)
        if is_resuming:
            if not self._data.is_left_to_lightning:
                self._data.skip_batches(fetcher)
            self._run.begin()

    def _end_batch(self, end: Callable[[Any], None], fetcher: Any) -> None:
        end(fetcher)
        if self._has_validated and not self._epoch_loop.done:
            # A checkpoint holds no gradients.
            can_save = not self._epoch_loop._should_accumulate()
            self._report(self._trainer.current_epoch, is_last=False, can_save=can_save)
            if self._run.is_over:
                raise _StopMidEpoch

    def _report(self, epoch: int, is_last: bool, can_save: bool = True) -> None:
        self._has_validated = False
        logged = {name: float(value) for name, value in self._trainer.callback_metrics.items()}
        self._metrics = to_json_value(logged := mean_over_ranks(logged, self._trial.world_size))
        place = {"epoch": epoch, "step": self._trainer.global_step}
        self._run.report({**place, **logged}, is_last, can_save)

    def _save(self, folder: Path) -> dict[str, Any]:
        self._trainer.save_checkpoint(folder / _FILE, weights_only=False)
        assert self._module is not None
        return {
            "metrics": self._metrics,
            "should_stop": bool(self._trainer.should_stop),
            "module": self._module.notes(),
            "data": self._data.notes(),
        }
