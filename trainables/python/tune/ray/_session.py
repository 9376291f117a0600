"""What a trainable calls in a worker: `report`, `get_checkpoint` and `get_context`."""

from __future__ import annotations

import json
import math
import os
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tune
from tune._shared.metrics import to_json_value
from tune.ray._checkpoint import Checkpoint
from tune.ray._errors import refuse_given
from tune.ray._trial import Naming, Trial

_LARGEST_ARRAY = 10_000


class Session:
    """One attempt at a trial. It is what `get_context` returns."""

    def __init__(self, trial: tune.Trial, naming: Naming) -> None:
        global _current
        _current = self
        self.trial, self._naming = trial, naming
        self._attempt = trial._attempt
        self.first_iteration = self._attempt.iteration
        self._began = self._last_report = time.monotonic()
        self._has_asked_for_checkpoint = False
        self._to_skip: int | None = None
        # Ray ends a trial right at its limit, and keeps the code after the loop from running.
        self._attempt.is_endless = True
        os.environ.setdefault("TUNE_ORIG_WORKING_DIR", os.getcwd())
        if os.environ.get("RAY_CHDIR_TO_TRIAL_DIR") != "0":
            os.chdir(trial.dir)

    def get_checkpoint(self) -> Checkpoint | None:
        self._has_asked_for_checkpoint = True
        folder = self.trial.checkpoint
        return None if folder is None else Checkpoint(folder)

    def report(self, metrics: Mapping[str, Any], checkpoint: Checkpoint | None = None) -> None:
        if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
            raise ValueError(
                "checkpoint must be a Checkpoint, as from Checkpoint.from_directory()."
            )
        if self._to_skip is None:
            self._to_skip = self._count_repeated_results()
        if self._to_skip > 0:
            self._to_skip -= 1
            return
        has_files = checkpoint is not None and bool(os.listdir(checkpoint.path))
        self.trial.report(
            self.completed(metrics), checkpoint.path if checkpoint and has_files else None
        )
        self._last_report = time.monotonic()

    def check_end(self) -> None:
        """Once its function has returned."""
        if self._to_skip:
            raise RuntimeError(
                "the trainable was resumed and did not call tune.get_checkpoint(), so it should "
                "have started over. But it has ended sooner than that. If it resumes from files of "
                "its own, call tune.get_checkpoint() all the same."
            )

    def completed(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """With Ray's automatic fields. Ray takes any object for a value, and JSON does not."""
        if not isinstance(metrics, Mapping):
            raise ValueError(f"a result is a dict of metrics, not a {type(metrics).__name__}.")
        began, self._last_report = self._last_report, time.monotonic()
        return {
            **self._totals(metrics),
            **_as_json(metrics),
            "timestamp": int(time.time()),
            "time_this_iter_s": round(self._last_report - began, 6),
            "time_since_restore": round(self._last_report - self._began, 6),
            "iterations_since_restore": self._attempt.iteration - self.first_iteration + 1,
            "pid": os.getpid(),
            "hostname": os.uname().nodename,
        }

    def _count_repeated_results(self) -> int:
        """A function that saves checkpoints but never loads one starts over when it is resumed. Its
        seed is the same, so it repeats the results that are known, and those are skipped."""
        reason, ignores = self.trial.start_reason, [not self._has_asked_for_checkpoint]
        if reason == "fresh":
            return 0
        distributed = sys.modules.get("torch.distributed")
        if self.trial.world_size > 1 and distributed is not None:
            distributed.broadcast_object_list(ignores)  # rank 0 may load for all
        if ignores[0] and reason == "cloned":
            raise RuntimeError(
                "PBT has given this trial another's checkpoint, but the trainable did not load it. "
                "Call tune.get_checkpoint() before the first report."
            )
        self._attempt.waive_checkpoint()
        return self.first_iteration if ignores[0] else 0

    def _totals(self, metrics: Mapping[str, Any]) -> dict[str, float]:
        """The sums of "timesteps_this_iter" and "episodes_this_iter". A file takes them to the next
        attempt, with a line for each result."""
        counted = [name for name in ("timesteps", "episodes") if f"{name}_this_iter" in metrics]
        if not counted or self.trial.rank > 0:
            return {}
        file = self.trial.dir / ".tune-totals.jsonl"
        if not hasattr(self, "_sums"):
            lines = map(json.loads, file.read_text().split("\n")[:-1]) if file.exists() else ()
            known = [sums for iteration, sums in lines if iteration <= self.first_iteration]
            self._sums: dict[str, float] = known[-1] if known else {}
        for name in counted:
            step = to_json_value(metrics[f"{name}_this_iter"])
            self._sums[f"{name}_total"] = self._sums.get(f"{name}_total", 0) + step
        with file.open("a") as text:
            text.write(json.dumps([self._attempt.iteration + 1, self._sums]) + "\n")
        return self._sums

    def get_experiment_name(self) -> str:
        return self._naming.experiment

    def get_trial_id(self) -> str:
        return self._naming.trial_id(self.trial.id)

    def get_trial_name(self) -> str:
        return str(Trial(self._naming, self.trial.id, self.trial.config, self.trial.dir))

    def get_trial_dir(self) -> str:
        return str(self.trial.dir)

    def get_world_size(self) -> int:
        return self.trial.world_size

    def get_world_rank(self) -> int:
        return self.trial.rank

    def get_local_rank(self) -> int:
        return int(os.environ.get("LOCAL_RANK", "0"))

    def get_local_world_size(self) -> int:
        return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))

    def get_node_rank(self) -> int:
        return int(os.environ.get("GROUP_RANK", "0"))


class _NoSession:
    """As in Ray, a training function may also be called by itself."""

    def __getattr__(self, name: str) -> Any:
        if not (name.startswith("get_") and hasattr(Session, name)):
            raise AttributeError(name)
        return lambda: 1 if name.endswith("size") else 0 if name.endswith("rank") else None


_current: Session | None = None


def current() -> Session | None:
    return _current


def end() -> None:
    global _current
    _current = None


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    try:
        return to_json_value(value)
    except (TypeError, ValueError):
        if isinstance(value, (list, tuple)):
            return list(map(_as_json, value))
        if hasattr(value, "tolist") and math.prod(getattr(value, "shape", ())) <= _LARGEST_ARRAY:
            return _as_json(value.tolist())
        return str(value) if isinstance(value, Path) else f"<{type(value).__name__}>"


def report(
    metrics: Mapping[str, Any] | None = None,
    checkpoint: Checkpoint | None = None,
    checkpoint_dir_name: str | None = None,
    **others: Any,
) -> None:
    if metrics is None:
        raise TypeError('report takes a dict, as in tune.report({"loss": loss}).')
    refuse_given("report", **others)
    if _current is None:
        warnings.warn("report() does nothing outside a trial.", stacklevel=2)
    else:
        _current.report(metrics, checkpoint)


def get_checkpoint() -> Checkpoint | None:
    return None if _current is None else _current.get_checkpoint()


def get_context() -> Any:
    return _current or _NoSession()
