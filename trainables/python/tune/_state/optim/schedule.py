"""The LR schedulers of one optimizer: how they began, what they have done, and doing it again."""

from __future__ import annotations

import warnings
import weakref
from collections import Counter
from typing import Any

from tune._state import optim
from tune._state.optim.config_change import ConfigChange
from tune._state.optim.options import Group, base_rate, rates_of, set_option, snapshot
from tune._state.optim.pace import PaceGuess, finished_length, is_resumed_by_steps, lengths_of
from tune._state.optim.step_log import ASSIGNED, StepLog

Note = dict[str, Any]


class DeclaredScheduler:
    """One scheduler, as it was declared."""

    def __init__(self, scheduler: Any, is_replayable: bool) -> None:
        self.scheduler = weakref.ref(scheduler)
        self.attributes = snapshot({k: v for k, v in vars(scheduler).items() if k != "optimizer"})
        try:
            self.state = snapshot(scheduler.state_dict())
        except Exception:  # it cannot be saved, which matters only if someone tries
            self.state = {}
        self.is_replayable = is_replayable
        #: Its number in the log, once it has stepped or has loaded one that had.
        self.number: int | None = None


class Schedule:
    def __init__(self, optimizer: Any, schedulers: list[Any]) -> None:
        self.members = [DeclaredScheduler(each, is_replayable=True) for each in schedulers]
        self.lengths = lengths_of(schedulers)
        #: None if something has happened that cannot be done again.
        self.log: StepLog | None = StepLog()
        self.has_stepped = False
        self._rates = rates_of(optimizer)
        # Each scheduler's steps in the last iteration, and since.
        self._pace: dict[int, int] = {}
        self._steps: Counter[int] = Counter()
        self._guesses: dict[int, PaceGuess] = {}

    def schedulers(self) -> list[Any]:
        return [each for member in self.members if (each := member.scheduler()) is not None]

    def member(self, scheduler: Any) -> DeclaredScheduler:
        """One that is made after training has begun cannot be replayed from the start."""
        for member in self.members:
            if member.scheduler() is scheduler:
                return member
        self.members = [each for each in self.members if each.scheduler() is not None]
        self.members.append(DeclaredScheduler(scheduler, is_replayable=False))
        return self.members[-1]

    def before_step(self, optimizer: Any) -> None:
        if self.log is not None and (rates := rates_of(optimizer)) != self._rates:
            self.log.add([ASSIGNED, self._rates, rates])

    def after_step(self, optimizer: Any, scheduler: Any, arguments: Any, keywords: Any) -> None:
        member, self.has_stepped = self.member(scheduler), True
        if member.number is None:
            taken = {each.number for each in self.members} | (self.log or StepLog()).schedulers()
            member.number = max((each + 1 for each in taken if each is not None), default=0)
        self._steps[member.number] += 1
        if self.log is None:
            return
        try:
            call = [member.number, list(map(_number, arguments))]
            call.append({key: _number(value) for key, value in keywords.items()})
        except (TypeError, ValueError, RuntimeError):
            self.log = None
            return
        self.log.add(call, replaces_last=any(call[1:]) and _steps_to_epoch(scheduler))
        self._rates = rates_of(optimizer)
        if self.log.is_full or not member.is_replayable:
            self.log = None

    def on_report(self) -> None:
        self._pace, self._steps = dict(self._steps), Counter()
        while self._guesses:
            number, guess = self._guesses.popitem()
            guess.check(self._pace.get(number, 0))

    def note(self, optimizer: Any) -> Note:
        pace, loaders = self._pace or self._steps, optim.current.loaders
        return {
            "log": self.log and self.log.rounds,
            "rates": [self._rates, rates_of(optimizer)],
            "pace": sorted(pace.items()),
            "loaders": [
                [number, loaders[steps]]
                for number, steps in sorted(pace.items())
                if steps in loaders
            ],
            "lengths": self.lengths,
        }

    def adopt(self, optimizer: Any, note: Note, keeps_log: bool) -> None:
        """Goes on from a loaded state's history."""
        self.log = StepLog(note["log"]) if keeps_log and note.get("log") else None
        self._rates = note["rates"][0] if self.log else rates_of(optimizer)
        self._pace, self._steps = dict(note.get("pace", ())), Counter()

    def can_replay(self, optimizer: Any, note: Note) -> bool:
        ready = {member.number for member in self.members if member.is_replayable}
        has_groups = len(note.get("rates", [[]])[0]) == len(optimizer.param_groups)
        return bool(note.get("log")) and has_groups and StepLog(note["log"]).schedulers() <= ready

    def replay(
        self, optimizer: Any, declared: list[Group], note: Note, change: ConfigChange
    ) -> None:
        """Puts the schedulers back to their start, and repeats the calls of the note's log."""
        by_number = {member.number: member.scheduler() for member in self.members}
        for member in self.members:
            if (scheduler := member.scheduler()) is not None:
                own = {"optimizer": scheduler.optimizer, **snapshot(member.attributes)}
                vars(scheduler).clear()
                vars(scheduler).update(own)
        for group, options in zip(optimizer.param_groups, declared):
            for key in options.keys() & {"lr", "initial_lr"}:
                set_option(group, key, options[key])
        log, lengths = StepLog(note["log"]), (note["lengths"], self.lengths)
        loaders = dict(note.get("loaders", ()))
        ratio = optim.current.step_ratio or (1 if is_resumed_by_steps() else None)
        guesses = {
            number: PaceGuess(pace, loaders.get(number), *lengths, change)
            for number, pace in (note["pace"] if ratio is None else [])
        }
        stretch = {number: guess.pace / guess.donor_pace for number, guess in guesses.items()}
        stretch.update(dict.fromkeys(log.schedulers(), ratio) if ratio is not None else {})
        for number in log.schedulers() - dict(note["pace"]).keys() if note["pace"] else ():
            steps = log.steps_of(number)
            stretch[number] = finished_length(steps, *lengths) / steps
        self.log, self._rates = StepLog(), rates_of(optimizer)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that the optimizer has not stepped yet
            for number, *rest in (*log.calls(stretch), [ASSIGNED, *note["rates"]]):
                if number == ASSIGNED:
                    _assign(optimizer, note["declared"], declared, change, *rest)
                    continue
                self.before_step(optimizer)
                try:
                    by_number[number].step(*rest[0], **rest[1])  # type: ignore[union-attr]
                except ValueError as error:
                    guess = guesses.get(number) or PaceGuess(0, None, *lengths, change)
                    raise ValueError(guess.complaint(f'it says "{error}"')) from error
                self.after_step(optimizer, by_number[number], *rest)
        self._pace = {number: guess.pace for number, guess in guesses.items()}
        self._steps, self._guesses, self.has_stepped = Counter(), guesses, False


def _number(value: Any) -> Any:
    if value is None or type(value) is int:
        return value
    return value.item() if hasattr(value, "item") else float(value)


def _steps_to_epoch(scheduler: Any) -> bool:
    """Whether the argument of its `step` is a place, and not a metric."""
    owner = type(scheduler).step.__qualname__.partition(".")[0]
    return owner in ("LRScheduler", "CosineAnnealingWarmRestarts")


def _assign(
    optimizer: Any,
    then: list[Group],
    now: list[Group],
    change: ConfigChange,
    before: list[float],
    after: list[float],
) -> None:
    """The trainable has set the rates itself: to a value of its config, or else by a factor."""
    for group, rate, old, new, *declared in zip(
        optimizer.param_groups, rates_of(optimizer), before, after, then, now
    ):
        if old == new:
            continue
        start, rate = (old, rate) if old else map(base_rate, declared)
        scaled = new if rate == start or not start else rate * (new / start)
        set_option(group, "lr", change.assigned_rate(old, new, scaled))
