"""The plain records that `Results` gives."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tune._driver.engine import ask


@dataclass(frozen=True)
class Result:
    """One result of one trial."""

    #: The trial's id, which is its index in `Results.trials`.
    trial: int
    #: What this result was trained with. Under PBT that is only the last step of `schedule`.
    config: dict[str, Any]
    metrics: dict[str, Any]
    training_iteration: int
    #: The state at this result, for `tune.load`; or None if the trainable saves nothing.
    checkpoint: Path | None
    #: After a PBT exploit, the stretches that led here. Each has "trial", "first_iteration",
    #: "last_iteration" and "config". Otherwise it is empty.
    schedule: list[dict[str, Any]]
    _command: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes a folder that stands alone, and returns its path.

        It holds the checkpoint, config.json, metrics.json, and each module's weights as
        NAME.safetensors. The folder must be new, empty, or an earlier save.
        """
        which = (f"--trial={self.trial}", f"--iteration={self.training_iteration}")
        path = Path(folder).expanduser().absolute()
        ask(*self._command, *which, "--json", "--save", path, shows_warnings=True)
        return path


@dataclass(frozen=True)
class TrialResult:
    """How far one trial has got."""

    id: int
    status: Literal["PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR"]
    config: dict[str, Any]
    #: Its last result.
    metrics: dict[str, Any]
    training_iteration: int
    time_total_s: float
    #: The first objective in the result that it is ranked by, and its place from 1; or None for
    #: both, as where that result is not `feasible`.
    score: float | None
    rank: int | None
    #: Whether that result meets the constraints; or None if it has no such result.
    feasible: bool | None
    #: With several objectives: whether one of its results is on the Pareto front.
    on_front: bool
    #: Its latest.
    checkpoint: Path | None
    #: The dict that its function returned after reporting.
    summary: dict[str, Any] | None
    #: Why it ended: "finished", "scheduler", "max_t" and so on.
    end_reason: str | None
    #: The cause and the traceback, if its status is "ERROR".
    error: str | None


@dataclass(frozen=True)
class Finalist:
    """How one of the best configs did on fresh seeds."""

    #: Its id in the search.
    trial: int
    config: dict[str, Any]
    #: Each run was scored here, where its best result in the search was.
    training_iteration: int
    search_score: float
    #: How many runs count, and the metric of each; None for one that failed or diverged.
    runs: int
    scores: list[float | None]
    #: Of the finite scores.
    mean: float | None
    standard_error: float | None
    #: Whether it was so far behind that it got no further seeds.
    dropped: bool
    #: With several objectives or constraints: the "mean" and "standard_error" of each metric.
    metrics: dict[str, dict[str, float | None]]
    #: Whether those means meet the constraints.
    feasible: bool


@dataclass(frozen=True)
class Confirmation:
    """What `Results.confirm` has found."""

    #: The trial with the best mean, or None if no run had a finite score. Its means meet the
    #: constraints, and with several objectives they dominate those of all the others.
    winner: int | None
    #: The trials whose means are on the Pareto front. With one objective, that is the winner.
    front: list[int]
    #: Whether its lead is too large to be luck.
    decided: bool
    #: The same in plain words.
    verdict: str
    #: Best first.
    trials: list[Finalist]
