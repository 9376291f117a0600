"""A checkpoint does not overrule the config: PyTorch's optimizers and LR schedulers.

Each is saved twice, as it was declared when it was tracked and as it stands. What is declared as
before goes on from its saved value; a changed rate keeps its decay; anything else that changed
takes the new value.
"""

from __future__ import annotations

import copy
import math
import sys
import warnings
from typing import Any

from tune._safetensors import is_array, is_tensor

# The moments that an option, once it is switched on, makes an optimizer expect.
_NEEDED_MOMENTS = {
    "Adam": {"amsgrad": "max_exp_avg_sq"},
    "AdamW": {"amsgrad": "max_exp_avg_sq"},
    "RMSprop": {"momentum": "momentum_buffer", "centered": "grad_avg"},
}


# Their rates are not in proportion to the declared one, but follow from the step alone.
_STATELESS = {"LambdaLR", "CyclicLR", "OneCycleLR", "CosineAnnealingWarmRestarts"}


def is_optimizer(value: object) -> bool:
    optim = sys.modules.get("torch.optim")
    return optim is not None and isinstance(value, optim.Optimizer)


def is_scheduler(value: object) -> bool:
    module = sys.modules.get("torch.optim.lr_scheduler")
    is_torchs = module is not None and isinstance(value, module.LRScheduler)
    # Other libraries' schedulers have no common base.
    has_marks = is_torchs or hasattr(value, "base_lrs")
    return has_marks and is_optimizer(getattr(value, "optimizer", None))


def _as_numbers(value: Any) -> Any:
    """A rate may be a tensor, which changes in place and has a device."""
    if is_tensor(value) or is_array(value):
        return value.tolist()
    if type(value) is dict:
        return {key: _as_numbers(item) for key, item in value.items()}
    return (
        type(value)(map(_as_numbers, value)) if type(value) in (list, tuple) else copy.copy(value)
    )


def _options_of(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        _as_numbers(
            {key: value for key, value in group.items() if key not in ("params", "param_names")}
        )
        for group in groups
    ]


def _merge(now: Any, then: Any, saved: Any) -> Any:
    if _as_numbers(now) == _as_numbers(then):
        return saved
    if all(type(each) is dict for each in (now, then, saved)):
        changed = {
            key: _merge(value, then[key], saved[key]) if key in then and key in saved else value
            for key, value in now.items()
        }
        return {**saved, **changed}
    if all(type(each) is list and len(each) == len(now) for each in (now, then, saved)):
        return list(map(_merge, now, then, saved))
    return now


def _carry_rate(now: dict[str, Any], then: dict[str, Any], saved: float) -> float:
    # A scheduler has already moved "lr" when the optimizer is tracked, perhaps to 0.
    new, old = (float(group.get("initial_lr", group["lr"])) for group in (now, then))
    if new == old:
        return saved
    return new * (saved / old) if old != 0 else float(now["lr"])


def _lay_out_like(parameter: Any, state: dict[str, Any]) -> None:
    """A fused kernel walks a parameter and its moments in the order of their memory, and a saved
    tensor comes back contiguous."""
    for key, value in state.items():
        is_moment = is_tensor(value) and value.shape == parameter.shape
        if is_moment and value.stride() != parameter.stride():
            empty = sys.modules["torch"].empty_like(
                parameter, dtype=value.dtype, device=value.device
            )
            state[key] = empty.copy_(value)


class OptimizerState:
    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        self._declared = _options_of(optimizer.param_groups)

    def state_dict(self) -> dict[str, Any]:
        return {
            **self._optimizer.state_dict(),
            "declared": self._declared,
            "kind": type(self._optimizer).__name__,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        optimizer, kind = self._optimizer, type(self._optimizer).__name__
        if "declared" not in saved:
            raise ValueError("it holds no optimizer that Python saved")
        if saved["kind"] != kind:
            raise ValueError(f"it is {saved['kind']} in the checkpoint, but {kind} here")
        groups = saved["param_groups"]
        for group, live, now, then in zip(
            groups, optimizer.param_groups, self._declared, saved["declared"]
        ):
            [current] = _options_of([group])
            # With `fused` and `capturable` as they are here, torch puts each step count where
            # this optimizer needs it.
            group.update(_merge(now, then, current))
            if now.get("lr") is not None:
                group["lr"] = _carry_rate(now, then, current["lr"])
            for key, value in live.items():
                if is_tensor(value) and key in group:
                    group[key] = value.new_tensor(group[key])
        optimizer.load_state_dict(
            {key: value for key, value in saved.items() if key not in ("declared", "kind")}
        )

        for group in optimizer.param_groups:
            needed = [
                moment
                for option, moment in _NEEDED_MOMENTS.get(kind, {}).items()
                if group.get(option)
            ]
            for parameter in group["params"]:
                state = optimizer.state.get(parameter)
                _lay_out_like(parameter, state or {})
                for moment in needed if state else ():
                    state.setdefault(moment, sys.modules["torch"].zeros_like(parameter))


class SchedulerState:
    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._declared = copy.deepcopy(scheduler.state_dict())
        self._follows_formula = False
        self._groups = _options_of(scheduler.optimizer.param_groups)

    def state_dict(self) -> dict[str, Any]:
        return {
            "state": self._scheduler.state_dict(),
            "declared": self._declared,
            "groups": self._groups,
            "kind": type(self._scheduler).__name__,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        kind = type(self._scheduler).__name__
        if saved.get("kind") != kind:
            raise ValueError(f"it is {saved.get('kind')} in the checkpoint, but {kind} here")
        merged = _merge(copy.deepcopy(self._declared), saved["declared"], saved["state"])
        self._carry_last_rates(merged, saved["state"], saved["groups"])
        self._scheduler.load_state_dict(copy.deepcopy(saved["state"]))
        # A cosine builds on the rate before, so another scheduler or the user may have had a hand.
        is_stateless = type(self._active()).__name__ in _STATELESS
        formula = [] if is_stateless else self._by_formula()
        last = saved["state"].get("_last_lr", ())
        self._follows_formula = is_stateless or (
            bool(formula) and all(map(math.isclose, formula, last))
        )
        self._scheduler.load_state_dict(merged)

    def set_rates(self) -> None:
        """For a clone whose optimizer is loaded too: the rates that its own schedule has here."""
        if not self._follows_formula:
            return
        rates = self._by_formula()
        for group, rate in zip(self._scheduler.optimizer.param_groups, rates):
            group["lr"] = group["lr"].fill_(rate) if is_tensor(group["lr"]) else rate
        self._scheduler._last_lr = self._active()._last_lr = rates

    def _active(self) -> Any:
        scheduler = self._scheduler
        while type(scheduler).__name__ == "SequentialLR":
            passed = sum(milestone <= scheduler.last_epoch for milestone in scheduler._milestones)
            scheduler = scheduler._schedulers[passed]
        return scheduler

    def _by_formula(self) -> list[float]:
        """Empty for a scheduler that only scales the rate."""
        scheduler = self._active()
        if type(scheduler).__name__ == "CosineAnnealingLR":
            return list(map(float, scheduler._get_closed_form_lr()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that get_lr() is meant for step() alone
            return (
                list(map(float, scheduler.get_lr()))
                if type(scheduler).__name__ in _STATELESS
                else []
            )

    def _carry_last_rates(
        self, merged: dict[str, Any], saved: dict[str, Any], groups: list[dict[str, Any]]
    ) -> None:
        """They are what get_last_lr() gives, so they follow the optimizer's."""
        if saved.get("_last_lr"):
            merged["_last_lr"] = list(map(_carry_rate, self._groups, groups, saved["_last_lr"]))
        for inner in zip(merged.get("_schedulers", ()), saved.get("_schedulers", ())):
            self._carry_last_rates(*inner, groups)
