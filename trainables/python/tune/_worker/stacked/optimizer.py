"""Steps the ordinary optimizers of several lanes at once, each with its own options."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_KINDS = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)


def check_optimizer(optimizer: Any, model: torch.nn.Module) -> None:
    if type(optimizer) not in _KINDS:
        raise TypeError(f"a stack steps Adam, AdamW and SGD, but not {type(optimizer).__name__}.")
    group, *others = optimizer.param_groups
    if others:
        raise ValueError("a stack takes an optimizer with one group of parameters.")
    for option in ("amsgrad", "maximize", "dampening"):
        if group.get(option):
            raise ValueError(f"a stack cannot step an optimizer with {option}.")
    if not set(group["params"]) <= set(model.parameters()):
        raise ValueError(
            "the optimizer has parameters that the module which build() returns lacks."
        )
    if len({each.dtype for each in group["params"] if each.requires_grad}) != 1:
        raise ValueError("a stack needs parameters to train, all of one dtype.")


def send_to(device: torch.device, tensor: Tensor) -> Tensor:
    """The copy does not wait for a GPU."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class StackedOptimizer:
    """`parameters` has each lane's, in one order. Those and their moments become views of matrices
    with a row for each lane."""

    def __init__(self, optimizers: Sequence[Any], parameters: Sequence[Sequence[Tensor]]) -> None:
        self._optimizers, self._lanes = optimizers, parameters
        self._sizes = [each.numel() for each in parameters[0]]
        # Whether all of a lane's parameters have taken equally many steps.
        self._is_even = True
        with torch.no_grad():
            self._values = self._join(lambda _, parameter: parameter, _set_data)
            if type(optimizers[0]) is torch.optim.SGD:
                self._move: Callable[[Tensor, slice, slice], None] = self._move_by_sgd
                self._velocity = self._moment("momentum_buffer")
            else:
                self._move = self._move_by_adam
                self._mean, self._square = self._moment("exp_avg"), self._moment("exp_avg_sq")
                self._steps = self._count_steps()
        #: Each has the lanes as its first dimension.
        self.parameters = [each.detach().requires_grad_() for each in self._views(self._values)]
        self._options: list[tuple[float, ...]] = []
        for optimizer in optimizers:
            optimizer._opt_called = True  # or its scheduler warns that it has not stepped

    def descend(self, losses: Tensor, greatest_norms: Tensor | float | None) -> None:
        """A greatest norm of 0 means no limit."""
        found = torch.autograd.grad(losses.sum(), self.parameters, allow_unused=True)
        parts = (
            torch.zeros_like(like) if each is None else each
            for each, like in zip(found, self.parameters)
        )
        gradient = torch.cat([each.reshape(len(losses), -1) for each in parts], 1)
        if greatest_norms is not None:
            factors = greatest_norms / (torch.linalg.vector_norm(gradient, dim=1) + 1e-6)
            gradient.mul_(torch.where(factors == 0, 1, factors.clamp_max(1)).unsqueeze(1))
        self._read_options()
        self._is_even &= all(each is not None for each in found)
        if self._is_even:
            self._move(gradient, slice(None), slice(None))
            return
        # As in PyTorch, a parameter that the loss does not use is left alone.
        for index, end in enumerate(itertools.accumulate(self._sizes)):
            if found[index] is not None:
                columns = slice(end - self._sizes[index], end)
                self._move(gradient[:, columns], columns, slice(index, index + 1))

    def _read_options(self) -> None:
        options = [
            (
                float(group["lr"]),
                group["weight_decay"],
                *(group.get("betas") or (group["momentum"], 0)),
                group.get("eps", 0),
                group.get("decoupled_weight_decay", type(each) is torch.optim.AdamW)
                or group.get("nesterov", False),
            )
            for each in self._optimizers
            for group in each.param_groups
        ]
        if options == self._options:
            return
        self._options = options
        self._table = torch.tensor(options, dtype=torch.float64).T.unsqueeze(2)
        self._decays = bool(self._table[1].any())

    def _on_device(self, *columns: Tensor) -> Sequence[Tensor]:
        return list(send_to(self._values.device, torch.stack(columns).to(self._values.dtype)))

    def _move_by_sgd(self, gradient: Tensor, columns: slice, parameters: slice) -> None:
        values, velocity = self._values[:, columns], self._velocity[:, columns]
        rate, decay, momentum, _, _, is_nesterov = self._table
        along = torch.where(is_nesterov > 0, momentum, 1)
        decay, momentum, of_velocity, of_gradient = self._on_device(
            decay, momentum, rate * along, rate * is_nesterov
        )
        if self._decays:
            gradient.addcmul_(values, decay)
        torch.addcmul(gradient, velocity, momentum, out=velocity)
        values.addcmul_(velocity, of_velocity, value=-1)
        values.addcmul_(gradient, of_gradient, value=-1)

    def _move_by_adam(self, gradient: Tensor, columns: slice, parameters: slice) -> None:
        values, mean, square = (m[:, columns] for m in (self._values, self._mean, self._square))
        rate, decay, beta1, beta2, eps, is_decoupled = self._table
        steps = self._steps[:, parameters].add_(1)[:, :1]
        root = (1 - beta2**steps).sqrt_()
        kept, added, *factors = self._on_device(
            1 - rate * decay * is_decoupled,
            decay * (1 - is_decoupled),
            1 - beta1,
            1 - beta2,
            eps * root,
            rate * root / (1 - beta1**steps),
        )
        if self._decays:
            gradient.addcmul_(values, added)
            values.mul_(kept)
        to_mean, to_square, floor, size = factors
        mean.lerp_(gradient, to_mean)
        square.lerp_(gradient.square_(), to_square)
        ratio = torch.div(mean, torch.sqrt(square, out=gradient).add_(floor), out=gradient)
        values.addcmul_(ratio, size, value=-1)

    def _views(self, matrix: Tensor) -> list[Tensor]:
        parts = zip(matrix.split(self._sizes, 1), self._lanes[0])
        return [part.view(len(matrix), *like.shape) for part, like in parts]

    def _join(
        self, get: Callable[[Any, Tensor], Tensor], put: Callable[[Any, Tensor, Tensor], object]
    ) -> Tensor:
        lanes = list(zip(self._optimizers, self._lanes))
        pieces = [get(optimizer, each).reshape(-1) for optimizer, own in lanes for each in own]
        matrix = torch.cat(pieces).view(len(lanes), -1)
        for index, stacked in enumerate(self._views(matrix)):
            for (optimizer, own), view in zip(lanes, stacked.unbind()):
                put(optimizer, own[index], view)
        return matrix

    def _moment(self, name: str) -> Tensor:
        zeros = self._values.new_zeros(max(self._sizes))

        def get(optimizer: Any, parameter: Tensor) -> Tensor:
            moment: Tensor | None = optimizer.state[parameter].get(name)
            return zeros[: parameter.numel()] if moment is None else moment

        return self._join(
            get, lambda optimizer, each, view: optimizer.state[each].update({name: view})
        )

    def _count_steps(self) -> Tensor:
        states = [
            [optimizer.state[each] for each in own]
            for optimizer, own in zip(self._optimizers, self._lanes)
        ]
        steps = torch.tensor([[float(state.get("step", 0)) for state in own] for own in states])
        self._is_even = bool((steps == steps[:, :1]).all())
        for own, row in zip(states, steps.unbind()):
            for state, count in zip(own, row.unbind()):
                state["step"] = count
        return steps


def _set_data(_: Any, parameter: Tensor, view: Tensor) -> None:
    parameter.data = view
