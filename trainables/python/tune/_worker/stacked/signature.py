"""What two lanes must have in common for one's code to run on the other's tensors."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from types import FunctionType, MethodType
from typing import Any

import torch

from tune._shared.functions import closure_of

_DEEPEST = 6
_OF_EVERY_MODULE = {"_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"}


def has_rate_by_lane(module: torch.nn.Module) -> bool:
    return type(module) is torch.nn.Dropout


def signature_of(model: torch.nn.Module, optimizer: Any, scheduler: Any) -> dict[str, object]:
    """By a name for the user. Values are equal only where the lanes compute alike."""
    trained = [id(each) for each in optimizer.param_groups[0]["params"]]
    places = {
        id(each): name
        for name, each in (*model.named_modules(), *model.state_dict(keep_vars=True).items())
    }
    signature: dict[str, object] = {
        "the kind of optimizer": type(optimizer),
        "whether there is a scheduler": scheduler is None,
    }
    for name, tensor in (*model.named_parameters(remove_duplicate=False), *model.named_buffers()):
        is_trained = tensor.requires_grad and id(tensor) in trained
        signature[f"model.{name}"] = (
            tensor.shape,
            tensor.dtype,
            is_trained,
            places.get(id(tensor)),
        )
    for name, module in model.named_modules(prefix="model", remove_duplicate=False):
        signature[name] = _describe(type(module), places, 0), places[id(module)]
        for key, value in vars(module).items():
            if key not in _OF_EVERY_MODULE and not (key == "p" and has_rate_by_lane(module)):
                signature[f"{name}.{key}"] = _describe(value, places, 0)
    return signature


def _describe(value: Any, places: Mapping[int, str], depth: int) -> object:
    """An object that cannot be looked into equals only itself."""
    if value is None or isinstance(value, (int, float, str, bytes)):
        return value
    if id(value) in places:
        return places[id(value)]
    if depth > _DEEPEST:
        return id(value)
    inner = functools.partial(_describe, places=places, depth=depth + 1)
    if isinstance(value, (list, tuple)):
        return list(map(inner, value))
    if isinstance(value, Mapping):
        return list(map(inner, value.values())), [key for key in value if isinstance(key, str)]
    if isinstance(value, torch.Tensor):
        return value.tolist() if value.numel() <= 10_000 else id(value)
    if isinstance(value, FunctionType):
        cells = [each for _, each in closure_of(value)]
        return value.__code__, inner(cells), inner(value.__defaults__)
    if isinstance(value, MethodType):
        return inner(value.__func__), inner(value.__self__)
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, type) and "<locals>" in value.__qualname__:  # it may close over a config
        methods = [
            each
            for each in vars(value).values()
            if isinstance(each, (FunctionType, int, float, str))
        ]
        return value.__qualname__, inner(methods) if depth == 0 else None
    if isinstance(value, (set, frozenset, torch.dtype, torch.device)):
        return value
    if hasattr(value, "__dict__") and not callable(value) and type(value).__module__ != "builtins":
        return type(value), inner(vars(value))
    return id(value)
