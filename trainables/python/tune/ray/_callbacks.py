"""Ray's callbacks, and their translation from tune's."""

from __future__ import annotations

import itertools
from typing import Any

import tune
from tune.ray._checkpoint import Checkpoint
from tune.ray._errors import refuse
from tune.ray._trial import Naming, Trial, with_automatic_fields

_Trials = list[Trial]


class Callback:
    def setup(self, **info: Any) -> None:
        pass

    def on_trial_start(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_trial_restore(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_trial_result(
        self, iteration: int, trials: _Trials, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        pass

    def on_trial_save(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_checkpoint(
        self, iteration: int, trials: _Trials, trial: Trial, checkpoint: Checkpoint, **info: Any
    ) -> None:
        pass

    def on_trial_complete(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_trial_recover(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_trial_error(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        pass

    def on_experiment_end(self, trials: _Trials, **info: Any) -> None:
        pass


class LoggerCallback(Callback):
    def log_trial_start(self, trial: Trial) -> None:
        pass

    def log_trial_restore(self, trial: Trial) -> None:
        pass

    def log_trial_save(self, trial: Trial) -> None:
        pass

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        pass

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        pass

    def on_trial_start(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        self.log_trial_start(trial)

    def on_trial_restore(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        self.log_trial_restore(trial)

    def on_trial_result(
        self, iteration: int, trials: _Trials, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        self.log_trial_result(iteration, trial, result)

    def on_trial_save(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        self.log_trial_save(trial)

    def on_trial_complete(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        self.log_trial_end(trial, failed=False)

    def on_trial_error(self, iteration: int, trials: _Trials, trial: Trial, **info: Any) -> None:
        self.log_trial_end(trial, failed=True)


class Translated(tune.Callback):
    """Passes the engine's events on to Ray's callbacks."""

    def __init__(self, callbacks: list[Callback], naming: Naming) -> None:
        for callback in callbacks:
            name = type(callback).__name__
            if not isinstance(callback, Callback):
                refuse(f"the callback {name}", "Derive it from ray.tune.Callback.")
            for method in ("on_step_begin", "on_step_end"):
                if hasattr(callback, method):
                    refuse(f"{name}.{method}, since it has no such steps", "Use on_trial_result.")
        self._callbacks, self._naming = callbacks, naming
        self._trials: dict[int, Trial] = {}
        self._calls = itertools.count()

    def on_trial_start(self, trial: tune.LiveTrial) -> None:
        self._tell("on_trial_start", trial, Trial.RUNNING)
        if trial.is_restored:
            self._tell("on_trial_restore", trial)

    def on_trial_result(self, trial: tune.LiveTrial, result: dict[str, Any]) -> None:
        self._tell("on_trial_result", trial, result=self._view(trial).last_result)

    def on_trial_save(self, trial: tune.LiveTrial) -> None:
        self._tell("on_checkpoint", trial, checkpoint=self._view(trial).checkpoint)
        self._tell("on_trial_save", trial)

    def on_trial_complete(self, trial: tune.LiveTrial) -> None:
        self._tell("on_trial_complete", trial, Trial.TERMINATED)

    def on_trial_retry(self, trial: tune.LiveTrial) -> None:
        self._tell("on_trial_recover", trial, Trial.PENDING)

    def on_trial_error(self, trial: tune.LiveTrial) -> None:
        self._tell("on_trial_error", trial, Trial.ERROR)

    def _view(self, trial: tune.LiveTrial) -> Trial:
        view = self._trials.setdefault(
            trial.id, Trial(self._naming, trial.id, trial.config, trial.dir)
        )
        view.config = trial.config
        view.checkpoint = Checkpoint(trial.checkpoint) if trial.checkpoint else None
        view.error_file = str(trial.dir / "error.txt") if trial.error else None
        if trial.last_result:
            view.last_result = with_automatic_fields(trial.last_result, view.trial_id)
        return view

    def _tell(
        self, method: str, trial: tune.LiveTrial, status: str | None = None, **more: Any
    ) -> None:
        view = self._view(trial)
        view.status = status or view.status
        if view.status == Trial.TERMINATED:
            view.last_result["done"] = True
        iteration, trials = next(self._calls), list(self._trials.values())
        for callback in self._callbacks:
            getattr(callback, method)(iteration=iteration, trials=trials, trial=view, **more)
