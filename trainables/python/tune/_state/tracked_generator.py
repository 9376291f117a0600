"""A random generator of the trainable's own, which it has tracked by name."""

from __future__ import annotations

import json
import random
import zlib
from typing import Any


class TrackedGenerator:
    """A random.Random, a NumPy Generator or RandomState, or a torch.Generator."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        # The state of a CUDA generator means nothing to a CPU one, which keeps its own and passes
        # the other on. Otherwise the GPU would repeat its first draws when the trial returns to it.
        self._device = getattr(getattr(generator, "device", None), "type", "cpu")
        self._loaded: dict[str, Any] = {}

    @staticmethod
    def fits(value: object) -> bool:
        is_library = str(type(value).__module__).startswith(("numpy.random", "torch"))
        is_pythons = isinstance(value, random.Random) and type(value) is not random.SystemRandom
        return is_pythons or (
            is_library and (hasattr(value, "bit_generator") or hasattr(value, "get_state"))
        )

    def state_dict(self) -> dict[str, Any]:
        generator = self._generator
        if hasattr(generator, "bit_generator"):
            state = generator.bit_generator.state
        else:
            state = (getattr(generator, "getstate", None) or generator.get_state)()
        return {**self._loaded, self._device: state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        generator, self._loaded = self._generator, saved
        if self._device not in saved:
            return
        if hasattr(generator, "bit_generator"):
            generator.bit_generator.state = saved[self._device]
        else:
            (getattr(generator, "setstate", None) or generator.set_state)(saved[self._device])

    def state_text(self) -> str:
        return json.dumps(self.state_dict(), default=lambda array: array.tolist())

    def reseed(self, seed: int) -> None:
        """Its own state goes in, so that two generators get two streams."""
        generator = self._generator
        seed = zlib.crc32(self.state_text().encode(), seed)
        if hasattr(generator, "bit_generator"):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state
        else:
            (getattr(generator, "manual_seed", None) or generator.seed)(seed)
