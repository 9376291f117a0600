"""Under `vmap`, gives each lane its random numbers from a seed of its own."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# `vmap` calls these once, with the lanes as the first dimension of their tensors or of their size.
_STACKED = {
    *("rand", "randn", "randint", "rand_like", "randn_like", "randint_like", "native_dropout"),
    *("bernoulli", "binomial", "multinomial", "normal", "poisson"),
    *("_standard_gamma", "_sample_dirichlet", "bernoulli_", "cauchy_", "exponential_"),
    *("geometric_", "log_normal_", "normal_", "random_", "uniform_"),
}


class OwnDraws(TorchDispatchMode):  # type: ignore[misc]
    """It leaves the process's generators as they were."""

    def __init__(self, next_seeds: Sequence[Callable[[], int]], device: torch.device) -> None:
        super().__init__()
        self._next_seeds = next_seeds
        self._in_turn = itertools.cycle(next_seeds)
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index or 0])
        self.has_drawn = False

    def skip(self) -> None:
        """Uses up the seeds of one draw."""
        for next_seed in self._next_seeds:
            next_seed()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if name == "randperm":  # `vmap` calls it for each lane
            with self._drawing():
                self._seed(next(self._in_turn)())
                return op(*args, **kwargs)
        if name not in _STACKED:
            return op(*args, **kwargs)
        results = []
        with self._drawing():
            for lane, next_seed in enumerate(self._next_seeds):
                self._seed(next_seed())
                results.append(op(*(_of_lane(each, lane) for each in args), **kwargs))
        if name.endswith("_"):
            return args[0]
        is_pair = isinstance(results[0], tuple)
        return tuple(map(torch.cat, zip(*results))) if is_pair else torch.cat(results)

    @contextlib.contextmanager
    def _drawing(self) -> Iterator[None]:
        self.has_drawn = True
        states = [generator.get_state() for generator in self._generators]
        yield
        for generator, state in zip(self._generators, states):
            generator.set_state(state)

    def _seed(self, seed: int) -> None:
        for generator in self._generators:
            generator.manual_seed(seed)


def _of_lane(argument: Any, lane: int) -> Any:
    if isinstance(argument, torch.Tensor) and argument.dim() > 0:
        return argument if len(argument) == 1 else argument[lane : lane + 1]
    return [1, *argument[1:]] if isinstance(argument, list) else argument
