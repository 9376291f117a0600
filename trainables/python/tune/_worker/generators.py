"""The process's random generators: those of `random`, and of NumPy and torch once loaded."""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tune._worker.imports import Imports


class _Library(NamedTuple):
    """Each takes the module. A state is JSON."""

    seed: Callable[[Any, int], object]
    save: Callable[[Any], Any]
    load: Callable[[Any, Any], object]


class _Entropy:
    """Stands in for the system's, from which NumPy seeds a generator that is given no seed.

    So a split by `np.random.default_rng()` is the same after a resume too.
    """

    def __init__(self, seed: int, draws: int = 0) -> None:
        self.seed, self.draws, self._pid = seed, draws, os.getpid()

    def __call__(self, bits: int) -> int:
        if os.getpid() != self._pid:  # a data loader's processes must not all draw alike
            return random.SystemRandom().getrandbits(bits)
        self.draws += 1
        return random.Random(f"{self.seed} {self.draws}").getrandbits(bits)


def _seed_numpy(module: Any, seed: int) -> None:
    module.seed(seed)
    module.bit_generator.randbits = _Entropy(seed)


def _save_numpy(module: Any) -> Any:
    name, words, *rest = module.get_state()
    entropy = module.bit_generator.randbits
    return [name, words.tolist(), *rest, entropy.seed, entropy.draws]


def _load_numpy(module: Any, saved: Any) -> None:
    module.set_state(tuple(saved[:5]))
    if saved[5:]:
        module.bit_generator.randbits = _Entropy(*saved[5:])


def _save_torch(torch: Any) -> Any:
    # Asking for a CUDA generator's state would start CUDA.
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [bytes(state.tolist()).hex() for state in (torch.get_rng_state(), *on_gpus)]


def _to_tensor(torch: Any, digits: str) -> Any:
    return torch.frombuffer(bytearray.fromhex(digits), dtype=torch.uint8)


def _load_torch(torch: Any, saved: Any) -> None:
    on_host, *on_gpus = (_to_tensor(torch, each) for each in saved)
    torch.set_rng_state(on_host)
    if not on_gpus:
        # CUDA had not started, and would have with the host's seed.
        torch.cuda.manual_seed_all(torch.initial_seed())
    elif torch.cuda.is_available():
        torch.cuda.init()
        torch.cuda.set_rng_state_all(on_gpus[: torch.cuda.device_count()])


_LIBRARIES = {
    random.__name__: _Library(
        lambda module, seed: module.seed(seed),
        lambda module: module.getstate(),
        lambda module, saved: module.setstate((saved[0], tuple(saved[1]), saved[2])),
    ),
    "numpy.random": _Library(_seed_numpy, _save_numpy, _load_numpy),
    "torch": _Library(lambda module, seed: module.manual_seed(seed), _save_torch, _load_torch),
}
_ON_HOST = {
    "torch": _Library(
        lambda torch, seed: torch.default_generator.manual_seed(seed),
        lambda torch: torch.get_rng_state(),
        lambda torch, saved: torch.set_rng_state(saved),
    )
}

_OWN_GPU = "torch/own_gpu"


class Generators:
    """A library that is imported in the middle of a trial is set as if it had been there at the
    start, so that a worker's first trial equals its hundredth."""

    def __init__(self, imports: Imports) -> None:
        self._wanted: dict[str, Any] = {"seed": 0}
        self._imports = imports
        #: The trial's.
        self.device = "cpu"
        for name in _LIBRARIES:
            imports.after(name, lambda module: self._set(module.__name__))

    def seed(self, seed: int) -> None:
        self.load({"seed": seed})

    def save(self) -> dict[str, Any]:
        # The trial's GPU may have another index after a resume, and a stay on the CPU passes its
        # state on. This starts CUDA, which applies the seeds that were waiting for that.
        own = {}
        if self._has_gpu():
            state = sys.modules["torch"].cuda.get_rng_state(self.device)
            own[_OWN_GPU] = bytes(state.tolist()).hex()
        return {
            **self._wanted,
            **own,
            **{name: _LIBRARIES[name].save(sys.modules[name]) for name in self._loaded()},
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._wanted = {"seed": 0, **saved}
        for name in self._loaded():
            self._set(name)

    @contextlib.contextmanager
    def untouched(self) -> Iterator[dict[str, Any]]:
        """Gives their state, and puts it back afterwards."""
        saved = self.save()
        try:
            yield saved
        finally:
            # Setting a CUDA generator, even to its own state, reseeds cuDNN's dropout.
            if self.save() != saved:
                self.load(saved)

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        """Only a worker's first trial runs an import, so that draws from a seed of its own.

        It leaves the GPU's generators alone, since asking for those would start CUDA.
        """
        wanted, self._wanted = self._wanted, {"seed": 0}
        libraries = {name: _ON_HOST.get(name, _LIBRARIES[name]) for name in self._loaded()}
        saved = {name: each.save(sys.modules[name]) for name, each in libraries.items()}
        for name, library in libraries.items():
            library.seed(sys.modules[name], 0)
        try:
            yield
        finally:
            self._wanted = wanted
            for name, library in libraries.items():
                library.load(sys.modules[name], saved[name])
        for name in set(self._loaded()) - libraries.keys():
            self._set(name)

    def _has_gpu(self) -> bool:
        has_torch = self.device != "cpu" and self._imports.is_loaded("torch")
        return has_torch and bool(sys.modules["torch"].cuda.is_available())

    def _loaded(self) -> list[str]:
        return list(filter(self._imports.is_loaded, _LIBRARIES))

    def _set(self, name: str) -> None:
        library, module = _LIBRARIES[name], sys.modules[name]
        library.seed(module, self._wanted["seed"])
        if name in self._wanted:
            library.load(module, self._wanted[name])
        if name == "torch" and _OWN_GPU in self._wanted and self._has_gpu():
            module.cuda.init()
            module.cuda.set_rng_state(_to_tensor(module, self._wanted[_OWN_GPU]), self.device)
