"""One trial of a `Stacked`: an ordinary module and optimizer, tracked as any trial's are."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any

import torch

from tune._attempt import Attempt
from tune._stacked.likeness import likeness_of
from tune._stacked.optimizer import check_optimizer
from tune._stacked.stacked import Stacked
from tune._trial import Trial


class Lane:
    """Its `model` and `optimizer` always hold the present state: their tensors view the stack's."""

    def __init__(self, trainable: Stacked, attempt: Attempt) -> None:
        self.trainable, self.attempt = trainable, attempt
        trial = Trial(attempt)
        self.config: dict[str, Any] = trial.config
        built = trainable.build(trial.config)
        if not (
            isinstance(built, tuple)
            and 2 <= len(built) <= 3
            and isinstance(built[0], torch.nn.Module)
        ):
            raise TypeError(
                "build() returns a module and its optimizer or Adam's options, as in "
                '`return Net(), {"lr": config["lr"]}`. An LR scheduler may follow.'
            )
        self.model: torch.nn.Module = built[0].to(trial.device)
        self.optimizer: Any = built[1]
        if isinstance(self.optimizer, Mapping):
            self.optimizer = torch.optim.Adam(self.model.parameters(), **self.optimizer)
        check_optimizer(self.optimizer, self.model)
        self.scheduler: Any = built[2] if len(built) == 3 else None
        self.likeness = likeness_of(self.model, self.optimizer, self.scheduler)
        #: Whether each submodule trains in training mode, as `build` left it.
        self.modes = [each.training for each in self.model.modules()]
        scheduler = {} if self.scheduler is None else {"scheduler": self.scheduler}
        trial.track(model=self.model, optimizer=self.optimizer, **scheduler)
        self._streams: dict[str, random.Random] = {}

    def begin_step(self) -> None:
        self._streams.clear()

    def next_seed(self, stream: str = "") -> int:
        """It depends on the trial's seed and iteration, and on this stream's earlier seeds in it."""
        if stream not in self._streams:
            origin = f"{self.attempt.loop.stream} {self.attempt.iteration} {stream}"
            self._streams[stream] = random.Random(origin)
        return self._streams[stream].getrandbits(31)
