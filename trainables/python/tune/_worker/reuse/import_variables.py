"""The environment variables that a library reads once, when a trial imports it.

The import does not run again, so a later trial that sets one of them otherwise, as in
`os.environ["KERAS_BACKEND"] = config["backend"]; import keras`, needs a new worker.
"""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any


class StaleImportError(Exception):
    """Of a type of its own, so that retries for other errors do not use up its own."""


class ImportVariables:
    def __init__(self) -> None:
        # The value that each had when it was read.
        self._of_this_trial: dict[str, str | None] = {}
        self._of_earlier_trials: dict[str, str | None] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """For an import."""
        environment: Any = os.environ
        before, encode = dict(environment), environment.encodekey
        reads: Counter[str] = Counter()

        def count_and_encode(name: str) -> Any:
            encoded = encode(name)  # which refuses all but text
            reads[name] += 1
            return encoded

        environment.encodekey = count_and_encode
        try:
            yield
        finally:
            environment.encodekey = encode
        copies = min((reads[name] for name in before), default=0)
        for name, count in reads.items():
            is_read = count > (copies if name in before else 0)
            if is_read and environment.get(name) == before.get(name):
                self._of_this_trial[name] = before.get(name)

    def check(self) -> None:
        """Call it at a trial's first result. Raises if an earlier trial's import has misled it."""
        for name, seen in self._of_earlier_trials.items():
            if os.environ.get(name) != seen:
                raise StaleImportError(
                    f"the environment variable {name} differs from when an earlier trial in this "
                    "process imported a library that reads it."
                )
        # One that the trial has set only after the import was not meant for the import.
        while self._of_this_trial:
            name, seen = self._of_this_trial.popitem()
            if os.environ.get(name) == seen:
                self._of_earlier_trials[name] = seen
