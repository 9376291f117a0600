"""Under `vmap`, gives each lane its random numbers from a seed of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# `vmap` calls these with the lanes as the first dimension of their tensors, or of their size.
_FACTORIES = {"rand", "randn", "randint"}
_OTHERS = {
    *("rand_like", "randn_like", "randint_like", "bernoulli", "normal", "multinomial"),
    *("bernoulli_", "normal_", "uniform_", "exponential_", "random_", "native_dropout"),
}


class OwnDraws(TorchDispatchMode):
    def __init__(self, next_seeds: Sequence[Callable[[str], int]], device: torch.device) -> None:
        super().__init__()
        self._next_seeds = next_seeds
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index or 0])
        self.has_drawn = False
        self._stream = ""

    def dropout(self, stream: str, rate: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        """A lane with a rate of 0 draws only for its neighbours' sake, so in a stream apart."""
        self._stream = stream
        kept = torch.rand_like(inputs) >= rate
        self._stream = ""
        return inputs * (kept / (1 - rate).clamp_min(1e-9))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if name not in _FACTORIES and name not in _OTHERS:
            return op(*args, **kwargs or {})
        self.has_drawn = True
        results = []
        for lane, next_seed in enumerate(self._next_seeds):
            seed = next_seed(self._stream)
            for generator in self._generators:
                generator.manual_seed(seed)
            results.append(op(*(_of_lane(each, lane) for each in args), **kwargs or {}))
        if name.endswith("_"):
            return args[0]
        is_pair = isinstance(results[0], tuple)
        return tuple(map(torch.cat, zip(*results))) if is_pair else torch.cat(results)


def _of_lane(argument: Any, lane: int) -> Any:
    if isinstance(argument, torch.Tensor) and argument.dim() > 0:
        return argument if len(argument) == 1 else argument[lane : lane + 1]
    return [1, *argument[1:]] if isinstance(argument, list) else argument
