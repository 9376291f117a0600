"""All that has moved an optimizer's rates, in order, so that it can be done again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

#: [a scheduler's number, its arguments, its keywords], or [ASSIGNED, the rates before, and after].
Call = list[Any]
ASSIGNED = "assigned"

# Beyond so many different rounds the log is given up, and a clone's rates are only scaled.
_MOST_ROUNDS = 20_000


class StepLog:
    """A round is a run of calls to different schedulers. Equal rounds in a row are counted."""

    def __init__(self, rounds: list[Any] | None = None) -> None:
        #: Each is [its calls, how often]. The last one is still open.
        self.rounds: list[Any] = [[list(calls), count] for calls, count in rounds or [[[], 1]]]

    @property
    def is_full(self) -> bool:
        return len(self.rounds) > _MOST_ROUNDS

    def add(self, call: Call, replaces_last: bool = False) -> None:
        """A step to a given epoch replaces another such step just before it."""
        calls = self.rounds[-1][0]
        if replaces_last and calls and calls[-1][0] == call[0] and any(calls[-1][1:]):
            calls.pop()
        elif any(each[0] == call[0] for each in calls):
            if len(self.rounds) > 1 and self.rounds[-2][0] == calls:
                self.rounds.pop()
                self.rounds[-1][1] += 1
            self.rounds.append([[], 1])
        self.rounds[-1][0].append(call)

    def schedulers(self) -> set[int]:
        return {call[0] for calls, _ in self.rounds for call in calls} - {ASSIGNED}

    def steps_of(self, scheduler: int) -> int:
        return sum(count for calls, count in self.rounds for call in calls if call[0] == scheduler)

    def calls(self, stretch: dict[int, float]) -> Iterator[Call]:
        """The plain steps of each scheduler in `stretch` come so many times as often."""
        counts = dict.fromkeys(stretch, 0)
        for calls, count in self.rounds:
            for call in (call for _ in range(count) for call in calls):
                times = 1
                if call[0] in stretch and not any(call[1:]):
                    counts[call[0]] += 1
                    due, factor = counts[call[0]], stretch[call[0]]
                    times = round(due * factor) - round((due - 1) * factor)
                yield from [call] * times
