"""The Python side of tune: what a trainable sees. It needs only the standard library."""

from tune._state import load
from tune._trainable import Trainable
from tune._trial import Trial

__all__ = ["Trainable", "Trial", "load"]
