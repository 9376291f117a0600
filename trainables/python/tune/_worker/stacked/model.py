"""Runs a function of one lane's module for all lanes at once, with `torch.func`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from tune._worker.stacked.draws import OwnDraws
from tune._worker.stacked.lane import Lane
from tune._worker.stacked.optimizer import StackedOptimizer
from tune._worker.stacked.rewrites import Rewrites
from tune._worker.stacked.signature import has_rate_by_lane


class _Caller(torch.nn.Module):  # type: ignore[misc]
    """Under `functional_call`, the whole function sees the lane's tensors, not only `forward`."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.model, *arguments)


class StackedModel:
    """The first lane's module does the computing. Every lane's tensors become views of stacks."""

    def __init__(self, lanes: Sequence[Lane], device: torch.device) -> None:
        self._lanes = lanes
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
        # The rates of the dropout layers in which lanes differ, by their places in `_modules`.
        self._rates: dict[int, Tensor] = {}
        for place, layers in enumerate(zip(*(lane.model.modules() for lane in lanes))):
            if has_rate_by_lane(layers[0]) and len({layer.p for layer in layers}) > 1:
                self._rates[place] = torch.tensor([layer.p for layer in layers], device=device)
        self._draws = OwnDraws([lane.next_seed for lane in lanes], device)
        self._rewrites = Rewrites(self._draws.skip)
        # The functions that have been seen to draw no random numbers, in training or not.
        self._drawless: set[tuple[object, bool]] = set()
        self._has_buffers = any(True for _ in lanes[0].model.buffers())

    def call(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        dims: Sequence[int | None],
        trains: bool,
    ) -> Any:
        """`dims` has 0 for each argument with a value for each lane, and otherwise None."""

        def of_one_lane(stacks: list[Tensor], rates: dict[int, Tensor], *own: Any) -> Any:
            tensors = {name: stacks[place] for name, place in self._places.items()}
            for place, rate in rates.items():
                vars(self._modules[place])["p"] = rate
            with self._rewrites:
                result = functional_call(self._caller, tensors, (function, *own), tie_weights=False)
            for name, place in self._places.items():
                if tensors[name] is not stacks[place]:  # the module has assigned to a buffer
                    stacks[place].copy_(tensors[name].detach())
            return result

        def of_all_lanes(randomness: str) -> Any:
            with self._borrowing_modules(trains):
                stacked = vmap(of_one_lane, (0, 0, *dims), randomness=randomness)
                return stacked(self._stacks, self._rates, *arguments)

        # Watching for draws slows every operation, so it stops where there have been none. A call
        # that then draws after all is repeated, which only a buffer would notice.
        key = getattr(function, "__code__", None), trains
        if key in self._drawless:
            positions = [lane.draws for lane in self._lanes]
            try:
                return of_all_lanes("error")
            except RuntimeError:
                self._drawless.remove(key)
                for lane, position in zip(self._lanes, positions):
                    lane.draws = position
        self._draws.has_drawn = False
        with self._draws:
            result = of_all_lanes("different")
        if not self._draws.has_drawn and not self._has_buffers:
            self._drawless.add(key)
        return result

    @contextlib.contextmanager
    def _borrowing_modules(self, trains: bool) -> Iterator[None]:
        own_rates = {place: self._modules[place].p for place in self._rates}
        for module, mode in zip(self._modules, self._lanes[0].modes):
            vars(module)["training"] = trains and mode
        try:
            yield
        finally:
            for place, rate in own_rates.items():
                vars(self._modules[place])["p"] = rate
            for module, mode in zip(self._modules, self._lanes[0].modes):
                vars(module)["training"] = mode


def _stack_in_place(lanes: Sequence[Tensor]) -> Tensor:
    stack = torch.stack([each.detach() for each in lanes])
    for tensor, view in zip(lanes, stack.unbind()):
        tensor.data = view
    return stack
