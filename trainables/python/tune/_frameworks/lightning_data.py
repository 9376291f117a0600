"""Where a Lightning fit is in its training data, and how a resumed one gets back there.

Lightning builds and shuffles the loader before any random generator is restored, and within an
epoch it begins the data again. So this notes the generators at each such moment, and repeats it.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

from tune._worker.generators import Generators


class DataPosition:
    """`saved` is the `notes` of the checkpoint that the fit starts from."""

    def __init__(self, trainer: Any, generators: Generators, saved: Mapping[str, Any]) -> None:
        self._trainer, self._generators, self._saved = trainer, generators, saved
        self._loop, self._epoch_loop = trainer.fit_loop, trainer.fit_loop.epoch_loop
        # The generators before `reload_dataloaders_every_n_epochs` last built the loader; and,
        # within an epoch, before that drew its order.
        self._at_reload: dict[str, Any] | None = saved.get("at_reload")
        self._at_epoch_start: dict[str, Any] | None = None

    @property
    def resumes_within_epoch(self) -> bool:
        return self._saved.get("at_epoch_start") is not None

    @property
    def is_left_to_lightning(self) -> bool:
        """A loader with a state_dict finds its own place within an epoch."""
        has_state = all(hasattr(each, "load_state_dict") for each in self._loaders())
        return self.resumes_within_epoch and has_state

    def restore_loaders(self, is_resumed: bool) -> None:
        if not self._saved:
            return
        self._loop._last_train_dl_reload_epoch = self._saved["reloaded"][0]
        if self._at_reload is not None and not (
            self._loop._should_reload_train_dl or self.is_left_to_lightning
        ):
            self._generators.load(self._at_reload)
            self._loop._last_train_dl_reload_epoch = -math.inf
            self._loop.setup_data()
            self._loop._last_train_dl_reload_epoch = self._saved["reloaded"][0]
        self._epoch_loop.val_loop._last_val_dl_reload_epoch = self._saved["reloaded"][1]
        self._set_loader_generators(self._saved["loaders"])
        if not is_resumed:
            self._rescale_steps()

    def on_epoch_start(self) -> None:
        if self._loop._should_reload_train_dl:
            self._at_reload = self._generators.save()

    def restore_epoch_start(self) -> None:
        self._generators.load(self._saved["at_epoch_start"]["process"])
        self._set_loader_generators(self._saved["at_epoch_start"]["loaders"])

    def on_data_start(self) -> None:
        self._at_epoch_start = {
            "process": self._generators.save(),
            "loaders": self._loader_states(),
        }

    def on_epoch_end(self) -> None:
        self._at_epoch_start = None

    def skip_batches(self, fetcher: Any) -> None:
        """With another batch size, a clone is as far through the epoch as its donor was."""
        count, then, now = self._saved["batches"], self._saved["epoch_length"], self._epoch_length()
        if then and now and then != now:
            count = min(round(count * now / then), now - 1)
            count -= count % self._trainer.accumulate_grad_batches
        for _ in range(count):
            next(fetcher)
        progress = self._epoch_loop.batch_progress.current
        progress.ready = progress.started = progress.processed = progress.completed = count

    def notes(self) -> dict[str, Any]:
        val_loop = self._epoch_loop.val_loop
        return {
            "loaders": self._loader_states(),
            "reloaded": [
                self._loop._last_train_dl_reload_epoch,
                val_loop._last_val_dl_reload_epoch,
            ],
            "at_reload": self._at_reload,
            "at_epoch_start": self._at_epoch_start,
            "batches": self._epoch_loop.batch_progress.current.completed,
            "epoch_length": self._epoch_length(),
            "epoch_steps": self._epoch_steps(),
        }

    def _rescale_steps(self) -> None:
        """So that `global_step / estimated_stepping_batches` stays true under a new batch size."""
        then, now = self._saved["epoch_steps"], self._epoch_steps()
        if not (then and now) or then == now or self._trainer.max_steps != -1:
            return
        automatic = self._epoch_loop.automatic_optimization.optim_progress.optimizer.step
        for progress in (automatic, self._epoch_loop.manual_optimization.optim_step_progress):
            total = progress.total
            total.ready = total.completed = round(total.completed * now / then)

    def _epoch_length(self) -> int | None:
        length = self._trainer.num_training_batches
        return length if isinstance(length, int) else None

    def _epoch_steps(self) -> int | None:
        length = self._epoch_length()
        return length and math.ceil(length / self._trainer.accumulate_grad_batches)

    def _loaders(self) -> list[Any]:
        combined = self._loop._combined_loader
        return list(combined.flattened) if combined is not None else []

    def _loader_generators(self) -> list[Any]:
        samplers = [getattr(loader, "sampler", None) for loader in self._loaders()]
        found = (getattr(owner, "generator", None) for owner in self._loaders() + samplers)
        return [each for each in found if isinstance(each, sys.modules["torch"].Generator)]

    def _loader_states(self) -> list[str]:
        return [bytes(each.get_state().tolist()).hex() for each in self._loader_generators()]

    def _set_loader_generators(self, states: list[str]) -> None:
        torch = sys.modules["torch"]
        for generator, state in zip(self._loader_generators(), states):
            generator.set_state(torch.frombuffer(bytearray.fromhex(state), dtype=torch.uint8))
