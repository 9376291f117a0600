"""How many steps a clone's schedule would have taken by now.

A schedule that steps once an epoch has taken as many as its donor's. One that steps each batch has
not, if the batch size has changed. That shows in a length, such as `total_steps`, which changes
inversely to an integer of the config. The clone's first iteration then proves the guess.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from tune._optim.options import ConfigChange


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
            cells = zip(value.__code__.co_freevars, value.__closure__ or ())
            variables = {key: value.__globals__.get(key) for key in value.__code__.co_names}
            variables.update((key, _contents(cell)) for key, cell in cells)
        for key, item in variables.items():
            if type(item) in (int, float):
                yield from _lengths_in(key, item)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it is not assigned yet
        return None


def lengths_of(schedulers: list[Any]) -> dict[str, int]:
    """The whole numbers that they were made with, by names such as "0 OneCycleLR.total_steps"."""
    return {
        f"{index} {type(scheduler).__name__}.{name}": length
        for index, scheduler in enumerate(schedulers)
        for key, value in vars(scheduler).items()
        for name, length in _lengths_in(key, value)
    }


class PaceGuess:
    """`pace` is the donor's steps in an iteration."""

    def __init__(
        self, pace: int, then: Mapping[str, int], now: Mapping[str, int], change: ConfigChange
    ) -> None:
        self.pace = self.donors = pace
        # A length that is itself a value of the config says nothing about the batch size.
        self._derived = {
            name: (old, now[name])
            for name, old in then.items()
            if now.get(name, old) != old and (old, now[name]) not in change.pairs
        }
        factors = [old / new for old, new in change.pairs if type(old) is type(new) is int and new]
        for old, new in sorted(self._derived.values()) if pace > 1 else ():
            if any(abs(pace * new / old - pace * factor) <= 1 + factor for factor in factors):
                self.pace = max(round(pace * new / old), 1)

    def check(self, steps: int) -> None:
        """Takes the steps of the clone's first iteration."""
        if self._derived and self.donors > 1 and abs(steps - self.pace) > max(1, self.pace / 20):
            raise ValueError(self.complaint(f"an iteration has {steps} steps, not {self.pace}"))

    def complaint(self, symptom: str) -> str:
        changes = (
            f"{key.partition(' ')[2]} from {a} to {b}" for key, (a, b) in self._derived.items()
        )
        changed = " and ".join(changes) or "its length"
        return (
            f"cannot tell where the LR schedule is: the new config changes {changed}, and "
            f"{symptom}. Either the batch size or the number of epochs may be the cause. Mutate "
            "only one of them, or step the scheduler once an iteration."
        )
