"""A buffer may hold a value of the config, as a loss's `pos_weight` does. A clone needs its own."""

from __future__ import annotations

from typing import Any

import torch

_LARGEST = 1000


class BuiltBuffers:
    """The values that `build` gave a module's small buffers. A checkpoint records them."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._buffers = {
            name: buffer
            for prefix, module in model.named_modules()
            if not isinstance(module, torch.nn.modules.batchnorm._NormBase)
            for name, buffer in module.named_buffers(prefix, recurse=False)
            if buffer.numel() <= _LARGEST
        }
        self._own = {name: each.clone() for name, each in self._buffers.items()}
        self._donors: dict[str, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._buffers)

    def state_dict(self) -> dict[str, Any]:
        return self._own

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._donors = saved

    def follow_config(self) -> None:
        """For a clone that has loaded. What its donor's training has changed stays."""
        for name, built in self._donors.items():
            buffer = self._buffers[name]
            if torch.equal(buffer, built.to(buffer.device)):
                buffer.copy_(self._own[name])
