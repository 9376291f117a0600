"""What a module's state_dict gets wrong under another config: frozen layers, and buffers."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from tune._state.fitting import unwrapped
from tune._state.safetensors import can_hold

_LARGEST_BUFFER = 1000
# A network has hundreds of these, and none comes from the config.
_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


class ModuleState:
    """What the set-up has given a module is the config's choice. What training has changed since
    is restored. Make it before the checkpoint is loaded."""

    def __init__(self, module: Any, is_clone: bool) -> None:
        #: It may be replaced by one that is made again from the same config.
        self.module = module
        self._is_clone = is_clone
        self._built = {name: each.detach().clone() for name, each in self._small_buffers().items()}
        self._trained_at_first = self._trained()
        self._toggled: Mapping[str, bool] = {}

    def parameters(self) -> dict[str, Any]:
        return {unwrapped(name): each for name, each in self.module.named_parameters()}

    def notes(self) -> dict[str, Any]:
        """For a checkpoint."""
        toggled = dict(sorted(self._trained().items() - self._trained_at_first.items()))
        as_built = [
            name for name, each in self._small_buffers().items() if self._is_as_built(name, each)
        ]
        return {
            key: each for key, each in [("requires_grad", toggled), ("as_built", as_built)] if each
        }

    def on_loaded(self, notes: Mapping[str, Any]) -> None:
        """A buffer may hold a value of the config, as a loss's `pos_weight` does. So a clone keeps
        its own, unless the donor's training had changed that buffer."""
        self._toggled = notes.get("requires_grad", {})
        for name, buffer in self._small_buffers().items() if self._is_clone else ():
            is_own = name in notes.get("as_built", ()) and name in self._built
            if (
                is_own
                and buffer.shape == self._built[name].shape
                and not self._is_as_built(name, buffer)
            ):
                buffer.detach().copy_(self._built[name])

    def on_loop_start(self) -> None:
        """Freezes and unfreezes the layers that the checkpoint's training had."""
        self._trained_at_first = self._trained()
        for name, parameter in self.parameters().items():
            if name in self._toggled:
                parameter.requires_grad_(self._toggled[name])

    def _trained(self) -> dict[str, bool]:
        return {name: each.requires_grad for name, each in self.parameters().items()}

    def _is_as_built(self, name: str, buffer: Any) -> bool:
        return name in self._built and bool(buffer.equal(self._built[name].to(buffer)))

    def _small_buffers(self) -> dict[str, Any]:
        return {
            unwrapped(name): each
            for name, each in getattr(self.module, "named_buffers", tuple)()
            if type(each) is sys.modules["torch"].Tensor
            and can_hold(each)
            and not (each.is_meta or name.endswith(_STATISTICS))
            and each.numel() <= _LARGEST_BUFFER
        }
