"""Functions of PyTorch that `vmap` gets wrong, or that cannot take a number for each lane."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class Rewrites(TorchFunctionMode):  # type: ignore[misc]
    """`skip_draw` uses up the lanes' seeds for one draw."""

    def __init__(self, skip_draw: Callable[[], None]) -> None:
        super().__init__()
        self._skip_draw = skip_draw
        self._rewrites: dict[object, Callable[..., Tensor]] = {
            functional.dropout: self._dropout,
            functional.embedding: _embedding,
            functional.cross_entropy: _cross_entropy,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._rewrites.get(func, func)(*args, **kwargs or {})

    def _dropout(self, inputs: Tensor, p: Tensor | float, training: bool, inplace: bool) -> Tensor:
        if not training:
            return inputs
        if not isinstance(p, Tensor) and p == 0:
            self._skip_draw()  # beside a lane with another rate, these would draw
            return inputs
        rate = torch.as_tensor(p, dtype=torch.float32)
        factors = ((torch.rand_like(inputs) >= rate) / (1 - rate).clamp_min(1e-9)).to(inputs.dtype)
        return inputs.mul_(factors) if inplace else inputs * factors


def _embedding(indices: Tensor, weight: Tensor, padding_idx: int | None, **options: Any) -> Tensor:
    """`vmap` joins the lanes' tables, and so honours `padding_idx` in the first lane alone."""
    for option in ("max_norm", "scale_grad_by_freq", "sparse"):
        if options[option]:
            raise ValueError(f"a stack cannot train an embedding with {option}.")
    rows = functional.embedding(indices, weight)
    if padding_idx is None:
        return rows
    return torch.where((indices == padding_idx % len(weight)).unsqueeze(-1), rows.detach(), rows)


def _cross_entropy(*arguments: Any, label_smoothing: Any, **options: Any) -> Tensor:
    def smoothed_by(share: float) -> Tensor:
        return functional.cross_entropy(*arguments, **{**options, "label_smoothing": share})

    if not isinstance(label_smoothing, Tensor):
        return smoothed_by(label_smoothing)
    return (1 - label_smoothing) * smoothed_by(0) + label_smoothing * smoothed_by(1)
