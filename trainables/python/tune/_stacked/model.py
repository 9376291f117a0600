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
        # The first lane's dropout layers that any lane uses, by their places, and all lanes' rates.
        self._dropouts: dict[str, torch.nn.Module] = {}
        self._rates: dict[str, Tensor] = {}
        for place, layers in enumerate(zip(*(lane.model.modules() for lane in lanes))):
            if has_rate_by_lane(layers[0]) and any(rates := [layer.p for layer in layers]):
                self._dropouts[str(place)] = layers[0]
                self._rates[str(place)] = torch.tensor(rates, device=device)
        self._draws = OwnDraws([lane.next_seed for lane in lanes], device)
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

        def of_one_lane(stacks: list[Tensor], rates: dict[str, Tensor], *own: Any) -> Any:
            tensors = {name: stacks[place] for name, place in self._places.items()}
            for stream, layer in self._dropouts.items():
                if layer.training:
                    forward = functools.partial(self._draws.dropout, stream, rates[stream])
                    vars(layer)["forward"] = forward
            result = functional_call(self._caller, tensors, (function, *own), tie_weights=False)
            for name, place in self._places.items():
                if tensors[name] is not stacks[place]:  # the module has assigned to a buffer
                    stacks[place].copy_(tensors[name].detach())
            return result

        # Watching for draws slows every operation, so it stops where there are none.
        key = getattr(function, "__code__", None), trains
        self._draws.has_drawn = False
        try:
            with contextlib.nullcontext() if key in self._drawless else self._draws:
                result = vmap(of_one_lane, (0, 0, *dims), randomness="different")(
                    self._stacks, self._rates, *arguments
                )
        finally:
            for layer in self._dropouts.values():
                vars(layer).pop("forward", None)
        if not self._draws.has_drawn and key[0] is not None:
            self._drawless.add(key)
        return result


def _stack_in_place(lanes: Sequence[Tensor]) -> Tensor:
    stack = torch.stack([each.detach() for each in lanes])
    for tensor, view in zip(lanes, stack.unbind()):
        tensor.data = view
    return stack
