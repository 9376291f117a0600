"""How many steps a clone's schedule would have taken by now.

A schedule that steps once an epoch has taken as many as its donor's. One that steps each batch has
not, if the batch size has changed. The new number follows from the donor's DataLoader, or else from
a length, such as `total_steps`, which changes inversely to an integer of the config. The clone's
first iteration then proves the guess.
"""

from __future__ import annotations

import functools
import inspect
import math
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tune._shared.functions import closure_of
from tune._state.optim.config_change import ConfigChange


def _lengths_in(name: str, value: Any) -> Iterator[tuple[str, int]]:
    if type(value) in (int, float) and value > 1 and value % 1 == 0:
        yield name, int(value)
    elif isinstance(value, (list, tuple)) or type(value).__name__ == "Counter":
        for index, item in enumerate(list(value)[:20]):
            yield from _lengths_in(f"{name}[{index}]", item)
    elif isinstance(value, functools.partial) or inspect.isfunction(value):
        if isinstance(value, functools.partial):
            variables = value.keywords
        else:
            variables = {key: value.__globals__.get(key) for key in value.__code__.co_names}
            variables.update(closure_of(value))
        for key, item in variables.items():
            if type(item) in (int, float):
                yield from _lengths_in(key, item)


def lengths_of(schedulers: list[Any]) -> dict[str, int]:
    """The whole numbers that they were made with, by names such as "0 OneCycleLR.total_steps"."""
    return {
        f"{index} {type(scheduler).__name__}.{name}": length
        for index, scheduler in enumerate(schedulers)
        for key, value in vars(scheduler).items()
        for name, length in _lengths_in(key, value)
    }


def is_resumed_by_steps() -> bool:
    """Hugging Face's Trainer goes on from its count of steps, whatever epoch that is now."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(frame.f_globals.get("__name__") == "transformers.trainer" for frame in frames)


def finished_length(steps: int, then: Mapping[str, int], now: Mapping[str, int]) -> int:
    """For a scheduler that the trainable stepped for just its length, as it may a warm-up."""
    changed = (
        now[name] - old for name, old in then.items() if name in now and 0 <= old - steps < 2
    )
    return max(steps + next(changed, 0), 0)


class PaceGuess:
    """`pace` is the donor's steps in an iteration, and `loader` the one of that length, if any."""

    def __init__(
        self,
        pace: int,
        loader: Sequence[int] | None,
        then: Mapping[str, int],
        now: Mapping[str, int],
        change: ConfigChange,
    ) -> None:
        self.pace = self.donor_pace = pace
        # A length that is itself a value of the config says nothing about the batch size.
        self._derived = {
            name: (old, now[name])
            for name, old in then.items()
            if now.get(name, old) != old and (old, now[name]) not in change.pairs
        }
        self._integers = [(a, b) for a, b in change.pairs if type(a) is type(b) is int and b > 0]
        for old, new in sorted(self._derived.values()) if pace > 1 else ():
            if self._is_inverse(pace * new / old):
                self.pace = max(round(pace * new / old), 1)
        rows, batch_size, drops_last = loader or (0, None, False)
        sizes = {new for old, new in self._integers if old == batch_size}
        if len(sizes) == 1 and pace > 1:
            self.pace = max((math.floor if drops_last else math.ceil)(rows / sizes.pop()), 1)

    def check(self, steps: int) -> None:
        """Takes the steps of the clone's first iteration."""
        is_off = (
            self.donor_pace > 1 and steps > 0 and abs(steps - self.pace) > max(1, self.pace / 20)
        )
        if is_off and (self._derived or self.pace != self.donor_pace or self._is_inverse(steps)):
            raise ValueError(self.complaint(f"an iteration has {steps} steps, not {self.pace}"))

    def _is_inverse(self, pace: float) -> bool:
        """Whether that pace would follow from a changed batch size."""
        factors = (old / new for old, new in self._integers)
        return any(abs(pace - self.donor_pace * factor) <= 1 + factor for factor in factors)

    def complaint(self, symptom: str) -> str:
        changes = (
            f"{key.partition(' ')[2]} from {a} to {b}" for key, (a, b) in self._derived.items()
        )
        changed = " and ".join(changes) or "the number of batches"
        return (
            f"cannot tell where the LR schedule is: the new config changes {changed}, and "
            f"{symptom}. The place may count in steps or in epochs. Take the batches from a "
            "DataLoader whose batch_size is in the config, or step the scheduler once an iteration."
        )
