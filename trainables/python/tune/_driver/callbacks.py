"""What `tune.run` takes as `stop` and `callbacks`. They run in the process that calls it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class LiveTrial:
    """A trial as callbacks see it. It is the same object in each call."""

    id: int
    dir: Path
    config: dict[str, Any] = field(default_factory=dict)
    #: As in `Stopper.__call__`; empty before the first.
    last_result: dict[str, Any] = field(default_factory=dict)
    #: Its latest.
    checkpoint: Path | None = None
    #: Whether its latest start was from a checkpoint.
    is_restored: bool = False
    #: The cause of its latest failure.
    error: str | None = None


class Stopper:
    """A function with the arguments of `__call__` serves too."""

    def __call__(self, trial_id: Any, result: dict[str, Any]) -> bool:
        """Whether the trial ends at this result.

        `result` holds its metrics, "training_iteration", "time_total_s" and "config".
        """
        return False

    def stop_all(self) -> bool:
        """Whether the whole run ends. It is asked after each result, and a few times a second."""
        return False


class Callback:
    """Override any of these. A trial waits for `on_trial_result`, and for nothing else."""

    def on_trial_start(self, trial: LiveTrial) -> None:
        """Also after each pause or retry."""

    def on_trial_result(self, trial: LiveTrial, result: dict[str, Any]) -> None:
        """`result` is as for a Stopper."""

    def on_trial_save(self, trial: LiveTrial) -> None:
        """It has a new `checkpoint`."""

    def on_trial_complete(self, trial: LiveTrial) -> None:
        """It has ended without an error, perhaps early."""

    def on_trial_retry(self, trial: LiveTrial) -> None:
        """It has failed, and will be tried again."""

    def on_trial_error(self, trial: LiveTrial) -> None:
        """It has failed for good."""
