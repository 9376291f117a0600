"""Optimizers, LR schedulers and gradient scalers that a trial tracks by name."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import Any

from tune._state.optim import hooks
from tune._state.optim.history import KEY
from tune._state.optim.hooks import call_without_hooks, history_of, innermost, is_optimizer
from tune._state.optim.options import comparable

#: The parameters of the tracked modules, by name.
Parameters = Callable[[], dict[str, Any]]


def _unwrapped(scheduler: Any) -> Any:
    """Accelerate's wrapper has no state of its own."""
    is_wrapper = type(scheduler).__name__ == "AcceleratedScheduler"
    return scheduler.scheduler if is_wrapper else scheduler


def is_scheduler(value: Any) -> bool:
    value, module = _unwrapped(value), sys.modules.get("torch.optim.lr_scheduler")
    is_torchs = module is not None and isinstance(value, module.LRScheduler)
    # Other libraries' schedulers have no common base.
    has_marks = is_torchs or hasattr(value, "base_lrs") or hasattr(value, "base_values")
    return has_marks and is_optimizer(getattr(value, "optimizer", None))


class OptimizerState:
    def __init__(self, optimizer: Any, parameters: Parameters) -> None:
        self._optimizer, self._inner, self._parameters = optimizer, innermost(optimizer), parameters
        hooks.wrap_optimizer(type(self._inner))
        call_without_hooks(history_of(optimizer).on_track)

    @property
    def device(self) -> str | None:
        """That of its parameters, if they are all on one."""
        groups = self._inner.param_groups
        devices = {str(each.device) for group in groups for each in group["params"]}
        return devices.pop() if len(devices) == 1 else None

    def state_dict(self) -> dict[str, Any]:
        later = self._inner.param_groups[1:]
        names = {id(each): name for name, each in self._parameters().items()} if later else {}
        return {
            **self._optimizer.state_dict(),
            "later_groups": [[names.get(id(each)) for each in group["params"]] for group in later],
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if "declared" in saved:  # saved by tune 0.1.0
            note = {
                "declared": list(map(comparable, saved.pop("declared"))),
                "kind": saved.pop("kind"),
            }
            if note["kind"] == type(self._optimizer).__name__:  # which may be a wrapper
                del note["kind"]
            saved[KEY] = json.dumps(note)
        elif "later_groups" not in saved:
            raise ValueError("it holds no optimizer that Python saved")
        missing = saved.pop("later_groups", [])[len(self._inner.param_groups) - 1 :]
        parameters = self._parameters() if missing else {}
        if missing and KEY in saved and all(set(names) <= parameters.keys() for names in missing):
            groups = [[parameters[name] for name in names] for names in missing]
            history_of(self._inner).add_saved_groups(saved, groups)
        self._optimizer.load_state_dict(saved)


class SchedulerState:
    def __init__(self, scheduler: Any) -> None:
        self._scheduler = _unwrapped(scheduler)
        hooks.wrap_scheduler(type(self._scheduler))

    @staticmethod
    def declare(schedulers: list[Any]) -> None:
        """Call it first, with all that are tracked together."""
        schedulers = list(map(_unwrapped, schedulers))
        for scheduler in schedulers:
            history = history_of(scheduler.optimizer)
            call_without_hooks(
                history.on_track,
                *(each for each in schedulers if history_of(each.optimizer) is history),
            )

    def state_dict(self) -> Any:
        return self._scheduler.state_dict()

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if saved.keys() == {"state", "declared", "groups", "kind"}:  # saved by tune 0.1.0
            note = {"declared": list(map(comparable, saved["groups"])), "kind": saved["kind"]}
            saved = {
                **saved["state"],
                KEY: json.dumps({**note, "scheduler": comparable(saved["declared"])}),
            }
        self._scheduler.load_state_dict(saved)


class ScalerState:
    """torch's GradScaler. Without a GPU it is disabled, saves nothing, and refuses to load that."""

    def __init__(self, scaler: Any) -> None:
        self._scaler = scaler
        self._loaded: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return self._scaler.state_dict() or self._loaded

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._loaded, present = saved, self._scaler.state_dict()
        options = present.keys() & {"growth_factor", "backoff_factor", "growth_interval"}
        if saved:
            merged = {**saved, **{key: present[key] for key in options}}
            if "growth_interval" in options:  # it grows only when the two are equal
                last = merged["growth_interval"] - 1
                merged["_growth_tracker"] = min(saved["_growth_tracker"], last)
            self._scaler.load_state_dict(merged)
