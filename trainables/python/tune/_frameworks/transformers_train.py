"""Steers one `Trainer.train` for a trial.

The Trainer's `on_evaluate` comes before it steps a plateau scheduler and notes its best model. So
the callback here only gathers the metrics, which are reported after all that.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import transformers
from transformers.trainer_utils import IntervalStrategy, TrainOutput

from tune._frameworks.framework_run import FrameworkRun, folder_of_trial
from tune._state import optim
from tune._state.module_state import ModuleState
from tune._worker.trial import Trial

_STATE = "trainer_state.json"


class _NothingLeft(Exception):
    """The Trainer would take one more step before it tests for its end."""


def _tied_names(model: Any) -> list[list[str]]:
    """For `tune best --save`: the Trainer's file has only one name of each list."""
    names: dict[int, list[str]] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        names.setdefault(id(parameter), []).append(name)
    return [each for each in names.values() if len(each) > 1]


class Training(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, trial: Trial, trainer: Any) -> None:
        if not isinstance(trainer, transformers.Trainer):
            raise TypeError(
                "tune.transformers.train takes the trial and a Trainer, not a "
                f"{type(trainer).__name__}."
            )
        if trainer.args.world_size != trial.world_size:
            raise RuntimeError(
                f"the trial has {trial.world_size} workers, but the Trainer counts "
                f"{trainer.args.world_size}. On CPUs, give TrainingArguments use_cpu=True."
            )
        self._trial, self._trainer = trial, trainer
        self._run = FrameworkRun(trial, "tune.transformers.train", self._save)
        self._evaluate_if_due = trainer._maybe_log_save_evaluate
        self._module = ModuleState(trainer.model, self._run.is_clone)
        self._has_lost_best = False
        self._steps_in_epoch: int | None = None
        # What has been logged since the last result, and whether that makes a new one.
        self._metrics: dict[str, Any] = {}
        self._is_result_due = False
        self._has_stopped = self._run.is_resumed and self._run.notes.get("has_stopped", False)

    def run(self, **keywords: Any) -> Any:
        trainer, args = self._trainer, self._trainer.args
        args.output_dir = folder_of_trial(self._trial, args.output_dir, "transformers")
        args.restore_callback_states_from_checkpoint = False  # it would overrule their options
        args.logging_nan_inf_filter = False  # it logs a loss of 0 for a model that has diverged
        if args.eval_strategy == IntervalStrategy.NO and trainer.eval_dataset is not None:
            args.eval_strategy = IntervalStrategy.EPOCH
        trainer.add_callback(self)
        trainer._maybe_log_save_evaluate = self._evaluate_and_report
        try:
            with self._folder_to_resume() as folder:
                output = trainer.train(
                    **{**keywords, **({"resume_from_checkpoint": folder} if folder else {})}
                )
        except _NothingLeft:
            output = self._end_at_once()
        finally:
            del trainer._maybe_log_save_evaluate
            trainer.remove_callback(self)
        self._run.end()
        return output

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self._steps_in_epoch = self._count_steps(others["train_dataloader"])
        if self._run.checkpoint is not None:
            state.compute_steps(args, state.max_steps)
            self._restore_best(state)
        # With `model_init`, the Trainer has made another model since.
        self._module.module = self._trainer.model
        self._module.on_loaded(self._run.notes.get("module", {}))
        self._module.on_loop_start()
        self._run.begin()

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._has_stopped or self._run.is_over or state.global_step >= state.max_steps:
            raise _NothingLeft

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        if self._is_result_due:  # from `eval_on_start`, which each resume repeats
            self._metrics, self._is_result_due = {}, False

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.eval_strategy == IntervalStrategy.NO:
            control.should_log = self._is_result_due = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        self._metrics.update(logs)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any, **_: Any) -> None:
        self._metrics.update(metrics)
        self._is_result_due = True

    def _evaluate_and_report(self, *arguments: Any, **keywords: Any) -> None:
        if self._run.is_over:
            return
        self._evaluate_if_due(*arguments, **keywords)
        if not self._is_result_due:
            return
        state, control = self._trainer.state, self._trainer.control
        metrics = {**self._metrics, "epoch": state.epoch, "step": state.global_step}
        self._metrics, self._is_result_due = {}, False
        self._has_stopped = control.should_training_stop and state.global_step < state.max_steps
        self._run.report(metrics, is_last=control.should_training_stop)
        control.should_training_stop |= self._run.is_over
        if self._run.is_halted:  # nobody will use the best model
            state.best_model_checkpoint = None

    def _end_at_once(self) -> Any:
        trainer = self._trainer
        if trainer.args.load_best_model_at_end and trainer.state.best_model_checkpoint is not None:
            trainer._load_best_model()
        trainer.callback_handler.on_train_end(trainer.args, trainer.state, trainer.control)
        trainer.is_in_train = False
        return TrainOutput(trainer.state.global_step, math.nan, {})

    def _save(self, folder: Path) -> dict[str, Any]:
        """The Trainer's own way to save would also delete older checkpoints, and push this one."""
        trainer = self._trainer
        trainer.save_model(str(folder), _internal_call=True)
        trainer._save_optimizer_and_scheduler(str(folder))
        trainer._save_scaler(str(folder))
        trainer._save_rng_state(str(folder))
        if trainer.args.should_save:
            trainer.state.save_to_json(str(folder / _STATE))
        return {
            "has_stopped": self._has_stopped,
            "module": self._module.notes(),
            "steps_in_epoch": self._steps_in_epoch,
            "tied": _tied_names(trainer.model),
            "callbacks": {
                type(each).__name__: each.state().get("attributes", {})
                for each in self._stateful_callbacks()
            },
        }

    @contextlib.contextmanager
    def _folder_to_resume(self) -> Iterator[str | None]:
        """Links to the checkpoint's files, with what a clone needs changed."""
        checkpoint = self._run.checkpoint
        if checkpoint is None:
            yield None
            return
        state = json.loads((checkpoint / _STATE).read_bytes())
        state["train_batch_size"] = self._trainer.args.train_batch_size
        if best := state.get("best_model_checkpoint"):  # the experiment may have been moved
            best = os.path.join(self._trainer.args.output_dir, os.path.basename(best))
            state["best_model_checkpoint"], self._has_lost_best = best, not os.path.isdir(best)
        # The Trainer works out its epoch from its steps, which goes wrong with another batch size.
        then, optim.current.step_ratio = self._run.notes.get("steps_in_epoch"), 1
        if then and self._trainer.args.max_steps <= 0 and not self._run.is_resumed:
            now = self._count_steps(self._trainer.get_train_dataloader()) or then
            step = max(round(state["global_step"] * now / then), 1)
            optim.current.step_ratio, state["global_step"] = step / state["global_step"], step
        with tempfile.TemporaryDirectory() as folder:
            for file in checkpoint.iterdir():
                if file.name != _STATE and (self._run.is_resumed or not file.match("rng_state*")):
                    Path(folder, file.name).symlink_to(file)
            Path(folder, _STATE).write_text(json.dumps(state))
            yield folder

    def _restore_best(self, state: Any) -> None:
        """A donor's best model is not the clone's to load, and the donor may delete it."""
        if not self._run.is_resumed or self._has_lost_best:
            state.best_metric = state.best_global_step = state.best_model_checkpoint = None
            return
        saved = self._run.notes.get("callbacks", {})
        for callback in self._stateful_callbacks():
            vars(callback).update(saved.get(type(callback).__name__, {}))

    def _stateful_callbacks(self) -> list[Any]:
        kind = transformers.trainer_callback.ExportableState
        return [each for each in self._trainer.callback_handler.callbacks if isinstance(each, kind)]

    def _count_steps(self, loader: Any) -> int | None:
        if not transformers.trainer_utils.has_length(loader):
            return None
        return int(max(math.ceil(len(loader) / self._trainer.args.gradient_accumulation_steps), 1))
