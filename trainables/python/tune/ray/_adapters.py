"""Makes a trainable of tune's from one of Ray's."""

from __future__ import annotations

import inspect
import numbers
from pathlib import Path
from typing import Any, ClassVar

import tune
from tune.ray import _session
from tune.ray._errors import refuse
from tune.ray._trainable import Trainable
from tune.ray._trial import Naming
from tune.ray._wrapping import Wrapped

#: Ray's name for a result that is a bare number.
DEFAULT_METRIC = "_metric"


def adapted(trainable: Wrapped, naming: Naming, *, resets: bool, is_population: bool) -> Any:
    if not trainable.is_class:
        return _Function(trainable, naming)

    def overrides(method: str) -> bool:
        return getattr(trainable.inner, method) is not getattr(Trainable, method)

    # The engine asks a class which methods it has.
    bases = [_Saving] * overrides("save_checkpoint") + [_Resetting] * (
        resets and overrides("reset_config")
    )
    members = {"make": trainable, "naming": naming, "is_population": is_population}
    return type(trainable.__name__, (*bases, _Class), members)


class _Function:
    def __init__(self, function: Wrapped, naming: Naming) -> None:
        self._function, self._naming = function, naming
        self.__name__ = function.__name__

    def __call__(self, trial: tune.Trial) -> None:
        session = _session.Session(trial, self._naming)
        try:
            returned = self._function(trial.config)
            for output in returned if inspect.isgenerator(returned) else [returned]:
                if isinstance(output, numbers.Number):
                    session.report({DEFAULT_METRIC: output})
                elif output is not None and (not isinstance(output, dict) or output):
                    session.report(output)
            session.check_end()
            if trial._attempt.iteration == 0:
                session.report({})
        finally:
            _session.end()


class _Class(tune.Trainable):
    make: ClassVar[Wrapped]
    naming: ClassVar[Naming]
    is_population: ClassVar[bool]

    def setup(self, config: dict[str, Any]) -> None:
        self.session = _session.Session(self.trial, self.naming)
        self.inner: Trainable = type(self).make(config)

    def step(self) -> dict[str, Any]:
        result = self.session.completed(self.inner.train())
        del result["training_iteration"]
        if result.get("should_checkpoint"):
            refuse(
                'a result with "should_checkpoint"',
                "Give CheckpointConfig a checkpoint_frequency, and a checkpoint_score_attribute.",
            )
        return result

    def cleanup(self) -> None:
        self.inner.stop()


class _Saving(_Class):
    def save_checkpoint(self, folder: Path) -> None:
        self.inner.save(folder)

    def load_checkpoint(self, folder: Path) -> None:
        self.inner.restore(folder)


class _Resetting(_Class):
    def reset_config(self, config: dict[str, Any]) -> bool:
        # Written for PBT, it often sets only the rate, and counts on a checkpoint for the rest. A
        # new trial would then go on with the last one's weights.
        if self.is_population and self.trial.start_reason == "fresh":
            return False
        before = self.inner.config, self.inner._iteration
        self.session = _session.Session(self.trial, self.naming)
        self.inner.config, self.inner._iteration = config, self.session.first_iteration
        if self.inner.reset_config(config):
            return True
        self.inner.config, self.inner._iteration = before
        return False
