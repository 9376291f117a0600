"""One trial of a `Stacked`: an ordinary module and optimizer, tracked as any trial's are."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

import torch

from tune._worker.attempt import Attempt
from tune._worker.stacked.guards import guarding_build, take_tensors
from tune._worker.stacked.optimizer import check_optimizer
from tune._worker.stacked.signature import signature_of
from tune._worker.stacked.stacked import Stacked
from tune._worker.trial import Trial


class Lane:
    """Its `model` and `optimizer` always hold the present state: their tensors view the stack's."""

    def __init__(self, trainable: Stacked, attempt: Attempt) -> None:
        self.trainable, self.attempt = trainable, attempt
        trial = Trial(attempt)
        self.config: dict[str, Any] = trial.config
        with guarding_build(trainable):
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
        take_tensors(self.model)
        self.optimizer: Any = built[1]
        if isinstance(self.optimizer, Mapping):
            self.optimizer = torch.optim.Adam(self.model.parameters(), **self.optimizer)
        check_optimizer(self.optimizer, self.model)
        self.scheduler: Any = built[2] if len(built) == 3 else None
        self.signature = signature_of(self.model, self.optimizer, self.scheduler)
        #: Whether each submodule trains in training mode, as `build` left it.
        self.modes = [each.training for each in self.model.modules()]
        others: dict[str, Any] = {"scheduler": self.scheduler} if self.scheduler else {}
        trial.track(model=self.model, optimizer=self.optimizer, **others)
        #: How many seeds it has used in this iteration.
        self.draws = 0

    def next_seed(self) -> int:
        """It depends on the trial's own seed, its iteration and `draws`."""
        self.draws += 1
        origin = f"{self.attempt.loop.lane_seed} {self.attempt.iteration} {self.draws}"
        return int.from_bytes(hashlib.blake2s(origin.encode(), digest_size=4).digest(), "little")
