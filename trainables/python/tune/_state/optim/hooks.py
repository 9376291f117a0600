"""Wraps the methods of optimizers and LR schedulers, so that the optimizer's history hears them."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from tune._state import optim
from tune._state.optim.history import KEY, OptimizerHistory

# Set during a wrapped call, so that a base class's method or an inner scheduler is not seen too.
_inside = threading.local()

#: It gets the method bound to its object, the object, and the arguments.
_Hook = Callable[..., Any]


def is_optimizer(value: object) -> bool:
    module = sys.modules.get("torch.optim.optimizer")
    return module is not None and isinstance(value, module.Optimizer)


def innermost(optimizer: Any) -> Any:
    """Accelerate and Lightning wrap an optimizer in another."""
    inner = map(vars(optimizer).get, ("optimizer", "_optimizer"))
    return next((innermost(each) for each in inner if is_optimizer(each)), optimizer)


def history_of(optimizer: Any) -> OptimizerHistory:
    optimizer = innermost(optimizer)
    history: OptimizerHistory | None = optim.histories.get(optimizer)
    if history is None:
        history = optim.histories[optimizer] = OptimizerHistory(optimizer)
    history.enter()
    return history


def call_without_hooks(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    was_inside, _inside.is_set = getattr(_inside, "is_set", False), True
    try:
        return function(*arguments, **keywords)
    finally:
        _inside.is_set = was_inside


def on_callbacks_tracked() -> None:
    """The callbacks of track(save, load) may save any optimizer, so all count as tracked."""
    for optimizer in list(optim.histories):
        call_without_hooks(history_of(optimizer).on_track)


def _make_optimizer(initialise: Any, optimizer: Any, *arguments: Any, **keywords: Any) -> None:
    _inside.is_set = False  # an optimizer may make another
    _inside.making = (*(outer := getattr(_inside, "making", ())), id(optimizer))
    try:
        initialise(*arguments, **keywords)
    finally:
        _inside.is_set, _inside.making = True, outer
    if id(optimizer) not in outer and _is_plain(optimizer):
        history_of(optimizer).declare()


def _is_plain(optimizer: Any) -> bool:
    is_made = id(optimizer) not in getattr(_inside, "making", ())
    return is_made and {"param_groups", "defaults"} <= vars(optimizer).keys()


def _add_group(add: Any, optimizer: Any, param_group: Any) -> Any:
    history = history_of(optimizer)
    if history.restored_groups and isinstance(param_group, dict):
        given = param_group["params"]
        param_group["params"] = given = [given] if hasattr(given, "grad") else list(given)
        ids = [id(each[1] if isinstance(each, tuple) else each) for each in given]
        if ids in history.restored_groups:
            history.restored_groups.remove(ids)
            return None
    result = add(param_group)
    history.on_group_added()
    return result


def _save_optimizer(save: Any, optimizer: Any, *arguments: Any, **keywords: Any) -> Any:
    state = save(*arguments, **keywords)
    if isinstance(state, dict) and "param_groups" in state:
        state[KEY] = history_of(optimizer).note()
    return state


def _load_optimizer(load: Any, optimizer: Any, state_dict: Any, *more: Any, **named: Any) -> Any:
    if not (isinstance(state_dict, dict) and "param_groups" in state_dict):
        return load(state_dict, *more, **named)
    return history_of(optimizer).load_optimizer(
        state_dict, lambda state: load(state, *more, **named)
    )


def _make_scheduler(initialise: Any, scheduler: Any, *arguments: Any, **keywords: Any) -> None:
    given = next(filter(is_optimizer, [*arguments, *keywords.values()]), None)
    is_new = given is not None and keywords.get("last_epoch", -1) == -1
    if (
        is_new
        and _is_plain(innermost(given))
        and (history := history_of(given)).is_between_tracks()
    ):
        history.make_scheduler_as_declared(scheduler, lambda: initialise(*arguments, **keywords))
        return
    initialise(*arguments, **keywords)
    if _has_optimizer(scheduler):
        history_of(scheduler.optimizer).on_scheduler_made(scheduler)


def _has_optimizer(scheduler: Any) -> bool:
    optimizer = vars(scheduler).get("optimizer")
    return is_optimizer(optimizer) and _is_plain(innermost(optimizer))


def _step(step: Any, scheduler: Any, *arguments: Any, **keywords: Any) -> Any:
    history = history_of(scheduler.optimizer)
    history.schedule.member(scheduler)
    history.schedule.before_step(history.optimizer)
    result = step(*arguments, **keywords)
    history.schedule.after_step(history.optimizer, scheduler, arguments, keywords)
    return result


def _save_scheduler(save: Any, scheduler: Any) -> Any:
    state, history = save(), history_of(scheduler.optimizer)
    # torch.distributed.checkpoint loads into a new state_dict, and needs each of its keys saved.
    has_note = isinstance(state, dict) and history.has_anything_to_note()
    return {**state, KEY: history.note(scheduler)} if has_note else state


def _load_scheduler(load: Any, scheduler: Any, state_dict: Any) -> Any:
    if not isinstance(state_dict, dict):
        return load(state_dict)
    return history_of(scheduler.optimizer).load_scheduler(scheduler, state_dict, load)


def _wrap(kind: type, hooks: dict[str, _Hook], applies: Callable[[Any], bool]) -> None:
    def wrapped(name: str, method: Any) -> Any:
        @functools.wraps(method)
        def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
            if getattr(_inside, "is_set", False) or not (name == "__init__" or applies(self)):
                return method(self, *arguments, **keywords)
            return call_without_hooks(
                hooks[name], method.__get__(self), self, *arguments, **keywords
            )

        call.is_tunes = True  # type: ignore[attr-defined]
        return call

    for name in hooks:
        owner = next((each for each in kind.__mro__[:-1] if name in vars(each)), None)
        if owner is not None and not hasattr(method := vars(owner)[name], "is_tunes"):
            setattr(owner, name, wrapped(name, method))


def wrap_optimizer(kind: type) -> None:
    hooks: dict[str, _Hook] = {
        "__init__": _make_optimizer,
        "add_param_group": _add_group,
        "state_dict": _save_optimizer,
        "load_state_dict": _load_optimizer,
    }
    _wrap(kind, hooks, lambda each: _is_plain(each) and innermost(each) is each)


def wrap_scheduler(kind: type) -> None:
    hooks: dict[str, _Hook] = {
        "__init__": _make_scheduler,
        "step": _step,
        "state_dict": _save_scheduler,
        "load_state_dict": _load_scheduler,
    }
    _wrap(kind, hooks, _has_optimizer)


def install_in_loaders(module: Any) -> None:
    """Takes `torch.utils.data.dataloader`."""
    iterate = module.DataLoader.__iter__

    @functools.wraps(iterate)
    def note_and_iterate(loader: Any) -> Any:
        if type(batches := loader.batch_sampler) is module.BatchSampler:
            with contextlib.suppress(TypeError):  # a stream has no length
                sizes = len(batches.sampler), batches.batch_size, batches.drop_last
                optim.current.loaders[len(batches)] = sizes
        return iterate(loader)

    module.DataLoader.__iter__ = note_and_iterate


def install(library: Any) -> None:
    """Takes `torch.optim`. From then on, each class is wrapped when it is first used."""
    bases = (library.Optimizer, wrap_optimizer), (library.lr_scheduler.LRScheduler, wrap_scheduler)
    for base, wrap in bases:

        def new(kind: Any, *_: Any, _wrap: Any = wrap, **__: Any) -> Any:
            _wrap(kind)
            return object.__new__(kind)

        base.__new__ = staticmethod(new)
