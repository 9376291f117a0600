"""What a framework's checkpoint gets wrong about a module: frozen layers, and searched buffers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from tune._state.optim.options import ConfigChange, numbers_in


class ModuleState:
    """Make it before the checkpoint is loaded. `saved` is the `notes` of that checkpoint."""

    def __init__(self, module: Any, config: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
        self._module, self._saved = module, saved
        self._numbers = numbers_in(config)
        self._trained_at_first: dict[str, bool] = {}
        self._change = ConfigChange(saved.get("numbers", {}), self._numbers)
        self._declared = {name: each.tolist() for name, each in self._small_buffers().items()}

    def follow(self, module: Any) -> None:
        """For a module that has been made again from the same config."""
        self._module = module

    def begin(self) -> None:
        """Call it once the checkpoint is loaded, and before any training."""
        # What the set-up has frozen is the config's choice. What training has is restored.
        self._trained_at_first = self._trained()
        for name, parameter in self._module.named_parameters():
            if name in self._saved.get("requires_grad", {}):
                parameter.requires_grad_(self._saved["requires_grad"][name])
        # A value of the config may live in a buffer, as a loss's `pos_weight` does.
        for name, buffer in self._small_buffers().items():
            for index, pair in enumerate(zip(buffer.tolist(), self._declared.get(name, ()))):
                if any(all(map(_is_near, pair, changed)) for changed in self._change.pairs):
                    buffer[index] = pair[1]

    def notes(self) -> dict[str, Any]:
        toggled = dict(self._trained().items() - self._trained_at_first.items())
        return {"numbers": self._numbers, "requires_grad": toggled}

    def _trained(self) -> dict[str, bool]:
        return {name: each.requires_grad for name, each in self._module.named_parameters()}

    def _small_buffers(self) -> dict[str, Any]:
        buffers = self._module.named_buffers() if self._change.pairs else ()
        return {
            name: each.view(-1)
            for name, each in buffers
            if each.is_contiguous() and not each.is_meta and each.numel() <= 1000
        }


def _is_near(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-6)
