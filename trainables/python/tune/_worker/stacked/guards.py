"""Finds what a `Stacked` changes that its stacks would ignore, or apply to every lane."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch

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


def settings_of(value: Any, path: str = "self", depth: int = 3) -> Iterator[tuple[str, object]]:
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
            yield from settings_of(each, path + key, depth - 1)


def expect_unchanged_by_build(trainable: object, before: Mapping[str, object]) -> None:
    if name := _first_change(before, dict(settings_of(trainable))):
        raise ValueError(
            f"build() changes {name}, which all trials of a stack share. Keep a trial's own value "
            'in its module, or pass stack.values("name") to the loss.'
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
