"""Finds what a `Stacked` changes that its stacks would ignore, or apply to every lane."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from tune._state.tensors import is_array, is_tensor
from tune._worker.errors import StopsRun
from tune._worker.reuse.closure import GLOBAL, Closure, VariablePath

_PLAIN = (bool, int, float, str)
_LONGEST = 32


def take_tensors(model: torch.nn.Module) -> None:
    """Makes them this trial's own. They may view data that `setup` has loaded."""
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if vars(tensor).get("is_of_a_lane"):
            raise ValueError(
                f"model.{name} is another trial's too. If build() uses a module that it has not "
                "made, such as a pretrained one, take a copy.deepcopy() of it."
            )
        if tensor._backward_hooks or getattr(tensor, "_post_accumulate_grad_hooks", None):
            raise ValueError(f"model.{name} has a gradient hook, which a stack cannot call.")
        vars(tensor)["is_of_a_lane"] = True
        tensor.data = tensor.data.clone()


def _settings_of(value: Any, path: str = "self", depth: int = 3) -> Iterator[tuple[str, object]]:
    """The plain values that are a few steps from `value`, by their paths."""
    if value is None or isinstance(value, _PLAIN):
        yield path, repr(value)
    elif isinstance(value, torch.Tensor):
        yield path, (id(value), value._version)
    elif depth > 0:
        if isinstance(value, (list, tuple, Mapping)):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            parts = {f"[{key!r}]": each for key, each in items} if len(value) <= _LONGEST else {}
        else:
            parts = {f".{key}": each for key, each in getattr(value, "__dict__", {}).items()}
        for key, each in parts.items():
            yield from _settings_of(each, path + key, depth - 1)


def _variables_of(code: object, with_arrays: bool) -> dict[VariablePath, object]:
    """The values that `code` can reach, but not None or lengths: a cache may still be filled."""
    values = Closure(
        code, lambda value, _: not with_arrays and (is_tensor(value) or is_array(value))
    ).values
    return {
        path: each
        for path, each in values.items()
        if not isinstance(each, int) and each not in (None, "None", "seen")
    }


@contextlib.contextmanager
def _guarding_variables(code: object, with_arrays: bool, complaint: str) -> Iterator[None]:
    """The worker's other trials would train on the changed value, so the whole run stops."""
    before = _variables_of(code, with_arrays)
    yield
    after = _variables_of(code, with_arrays)
    for path, value in before.items():
        if after.get(path, value) != value:
            name = path[1].rpartition(".")[2] + "".join(path[2:]) if path[0] == GLOBAL else path[-1]
            raise StopsRun(complaint.format(name.lstrip(".")))


def guarding_setup(kind: type) -> contextlib.AbstractContextManager[None]:
    """For a class with shared parameters, of which one worker sets up several objects."""
    return _guarding_variables(
        kind,
        with_arrays=True,
        complaint="setup() changes {}, which trials with other shared parameters use too. Change a "
        "copy, and keep that in self.",
    )


@contextlib.contextmanager
def guarding_build(trainable: Any) -> Iterator[None]:
    complaint = (
        "build() changes {}, which all trials of a stack share. Keep a trial's own value in its "
        'module, or pass stack.values("name") to the loss.'
    )
    before = dict(_settings_of(trainable))
    with _guarding_variables(trainable.step, with_arrays=False, complaint=complaint):
        yield
        if name := _first_change(before, dict(_settings_of(trainable))):
            raise ValueError(complaint.format(name))


@contextlib.contextmanager
def guarding_step(trainable: object) -> Iterator[None]:
    def look() -> dict[str, object]:
        return {
            name: (len(each), dict(_settings_of(each, depth=1)))
            for name, each in vars(trainable).items()
            if isinstance(each, (list, dict, set, deque))
        }

    before = look()
    yield
    if name := _first_change(before, look()):
        raise ValueError(
            f"step() changes self.{name}, which later trials would find so. Keep a trial's own "
            "history in a buffer of its module."
        )


class ModuleWatch:
    """A stack computes with its first lane's modules, on the tensors that they had at its start."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._modules = list(model.named_modules(prefix="model"))
        self._before = self._look()

    def expect_unchanged(self) -> None:
        if name := _first_change(self._before, self._look()):
            raise ValueError(
                f"step() changes {name}, which a stack cannot follow. Keep a value that changes in "
                "a buffer, and write to a lane's tensors in place, as with copy_()."
            )

    def _look(self) -> dict[str, object]:
        seen: dict[str, object] = {}
        for name, module in self._modules:
            for key, value in vars(module).items():
                if isinstance(value, _PLAIN) and key != "training":
                    seen[f"{name}.{key}"] = repr(value)
            for key, tensor in (*module._parameters.items(), *module._buffers.items()):
                if tensor is not None:
                    seen[f"{name}.{key}.data"] = tensor.data_ptr()
                    seen[f"{name}.{key}.requires_grad"] = tensor.requires_grad
        return seen


def _first_change(before: Mapping[str, object], after: Mapping[str, object]) -> str | None:
    return next((name for name, value in before.items() if after.get(name) != value), None)
