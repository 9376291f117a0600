"""The Python side of tune: what a trainable sees. It needs only the standard library."""

from typing import TYPE_CHECKING

from tune._state import load
from tune._trainable import Trainable
from tune._trial import Trial

__all__ = ["Trainable", "Trial", "load"]

_FROM_RAY = {
    "report": "trial.report(metrics)",
    "get_checkpoint": "trial.track(model=model, optimizer=optimizer)",
    "Checkpoint": "trial.track(model=model, optimizer=optimizer)",
    "get_context": "trial.id and trial.dir",
    "with_parameters": "trial.cached(key, make)",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        hint = f" In a trainable, use {_FROM_RAY[name]}." if name in _FROM_RAY else ""
        raise AttributeError(f'tune has no "{name}".{hint}')
