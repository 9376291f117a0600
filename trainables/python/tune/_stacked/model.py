"""Runs a function of one lane's module for all lanes at once, with `torch.func`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from tune._stacked.draws import OwnDraws
from tune._stacked.lane import Lane
from tune._stacked.likeness import has_rate_by_lane
from tune._stacked.optimizer import StackedOptimizer


class _Caller(torch.nn.Module):
    """Under `functional_call`, the whole function sees the lane's tensors, not only `forward`."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.model, *arguments)


def _dropout(rate: Tensor, inputs: Tensor) -> Tensor:
    return inputs * ((torch.rand_like(inputs) >= rate) / (1 - rate).clamp_min(1e-9))


class StackedModel:
    """The first lane's module does the computing. Every lane's tensors become views of stacks."""

    def __init__(self, lanes: Sequence[Lane], device: torch.device) -> None:
        self._lanes, self._device = lanes, device
        self._caller = _Caller(lanes[0].model)
        self._modules = list(lanes[0].model.modules())
        tensors = [[*lane.model.parameters(), *lane.model.buffers()] for lane in lanes]
        in_optimizer = set(lanes[0].optimizer.param_groups[0]["params"])
        trained = [
            i for i, each in enumerate(tensors[0]) if each.requires_grad and each in in_optimizer
        ]
        self.optimizer = StackedOptimizer(
            [lane.optimizer for lane in lanes], [[own[i] for i in trained] for own in tensors]
        )
        stacks = dict(zip(trained, self.optimizer.parameters))
        self._stacks = [
            stacks[i] if i in stacks else _stack_in_place(each)
            for i, each in enumerate(zip(*tensors))
        ]
        # A tied tensor has several names.
        places = {each: index for index, each in enumerate(tensors[0])}
        self._places = {
            name: places[each]
            for named in (self._caller.named_parameters, self._caller.named_buffers)
            for name, each in named(remove_duplicate=False)
        }
        layers = zip(*(filter(has_rate_by_lane, lane.model.modules()) for lane in lanes))
        dropouts = [each for each in layers if any(layer.p for layer in each)]
        self._dropouts = [each[0] for each in dropouts]
        self._rates = [
            torch.tensor([layer.p for layer in each], device=device) for each in dropouts
        ]
        # The functions that have been seen to draw no random numbers, in training or not.
        self._drawless: set[tuple[object, bool]] = set()

    def call(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        dims: Sequence[int | None],
        trains: bool,
    ) -> Any:
        """`dims` has 0 for each argument with a value for each lane, and otherwise None."""
        for module, mode in zip(self._modules, self._lanes[0].modes):
            vars(module)["training"] = trains and mode

        def of_one_lane(stacks: list[Tensor], rates: list[Tensor], *own: Any) -> Any:
            tensors = {name: stacks[place] for name, place in self._places.items()}
            for layer, rate in zip(self._dropouts, rates):
                if layer.training:
                    layer.forward = functools.partial(_dropout, rate)  # type: ignore[method-assign]
            result = functional_call(self._caller, tensors, (function, *own), tie_weights=False)
            for name, place in self._places.items():
                if tensors[name] is not stacks[place]:  # the module has assigned to a buffer
                    stacks[place].copy_(tensors[name].detach())
            return result

        # Watching for draws slows every operation, so it stops where there are none.
        key = getattr(function, "__code__", None), trains
        draws = (
            None
            if key in self._drawless
            else OwnDraws([lane.next_seed for lane in self._lanes], self._device)
        )
        try:
            with draws or contextlib.nullcontext():
                result = vmap(of_one_lane, (0, 0, *dims), randomness="different")(
                    self._stacks, self._rates, *arguments
                )
        finally:
            for layer in self._dropouts:
                vars(layer).pop("forward", None)
        if draws is not None and not draws.has_drawn and key[0] is not None:
            self._drawless.add(key)
        return result


def _stack_in_place(lanes: Sequence[Tensor]) -> Tensor:
    stack = torch.stack([each.detach() for each in lanes])
    for tensor, view in zip(lanes, stack.unbind()):
        tensor.data = view
    return stack
