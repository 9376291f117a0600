"""Runs a `Stacked`: sets its lanes up, and steps them in stacks of those that compute alike."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tune._worker.attempt import Attempt
from tune._worker.memory import keep_freed_memory
from tune._worker.stacked.stacked import SharedConfig, Stacked

if TYPE_CHECKING:
    from tune._worker.stacked.lane import Lane
    from tune._worker.stacked.stack import Stack

# How many objects stay set up for later trials, besides those that lanes hold.
_MOST_KEPT = 4


class StackedRunner:
    def __init__(self, kind: type[Stacked]) -> None:
        if isinstance(kind.shared, str) or not all(isinstance(each, str) for each in kind.shared):
            raise TypeError(f'{kind.__name__}.shared is a list of names, such as ["width"].')
        keep_freed_memory()
        self._kind = kind
        self.shared = list(kind.shared)
        # With their shared parameters. The one that was used last comes last.
        self._trainables: list[tuple[SharedConfig, weakref.ref[Stacked]]] = []
        self._kept: list[Stacked] = []
        # The last step's, by their lanes. Most are used again.
        self._stacks: dict[tuple[Lane, ...], Stack] = {}
        # Whether a step has drawn from the process's generators. None before the first.
        self._draws_in_common: bool | None = None

    def __call__(self, attempt: Attempt) -> None:
        """A lone trial is a stack of one."""
        lane = self.set_up(attempt)
        try:
            while True:
                attempt.report(self.step([lane])[0])
        finally:
            self.forget(lane)

    def stacking(self, attempt: Attempt) -> StackedRunner:
        return self

    def close(self) -> None:
        pass

    def set_up(self, attempt: Attempt) -> Lane:
        from tune._worker.stacked.lane import Lane

        attempt.run_as_steps()
        with attempt.untimed():
            trainable = self._trainable_for(attempt)
        lane = Lane(trainable, attempt)
        attempt.loop.on_first_step()
        return lane

    def forget(self, lane: Lane) -> None:
        self._stacks = {lanes: each for lanes, each in self._stacks.items() if lane not in lanes}

    def group(self, lanes: Sequence[Lane]) -> list[list[Lane]]:
        groups: list[list[Lane]] = []
        for lane in lanes:
            alike = [each for each in groups if each[0].trainable is lane.trainable]
            if self._draws_in_common is not False:
                in_step = [e for e in alike if e[0].attempt.iteration == lane.attempt.iteration]
                if self._draws_in_common and alike and not in_step:
                    _warn_of_common_draws(lane)
                alike = in_step
            own = next((each for each in alike if each[0].signature == lane.signature), None)
            if own is not None:
                own.append(lane)
                continue
            if alike:
                _warn_of_difference(lane, alike[0][0])
            groups.append([lane])
        self._stacks = {key: self._stacks[key] for key in map(tuple, groups) if key in self._stacks}
        return groups

    def step(self, lanes: Sequence[Lane]) -> list[dict[str, Any]]:
        """Returns each lane's metrics."""
        from tune._worker.stacked.guards import guarding_step
        from tune._worker.stacked.stack import Stack

        if (stack := self._stacks.get(tuple(lanes))) is None:
            stack = self._stacks[tuple(lanes)] = Stack(lanes)
        for lane in lanes:
            lane.draws = 0
        # What the step draws from the process's generators, as a DataLoader does, is common to all
        # lanes. So it may depend only on their iteration.
        generators = lanes[0].attempt.worker.generators
        generators.seed(lanes[0].attempt.iteration + 1)
        before = generators.save()
        with guarding_step(lanes[0].trainable):
            metrics = lanes[0].trainable.step(stack)
        self._draws_in_common = bool(self._draws_in_common) or generators.save() != before
        if not isinstance(metrics, Mapping):
            raise TypeError('step() returns a dict, such as {"loss": stack.evaluate(loss, x, y)}.')
        stack._check_step()
        return _split(metrics, "", len(lanes))

    def _trainable_for(self, attempt: Attempt) -> Stacked:
        from tune._worker.stacked.guards import guarding_setup

        config, worker = SharedConfig(attempt.start.config, self.shared), attempt.worker
        self._trainables = [each for each in self._trainables if each[1]() is not None]
        trainable = next((kept() for shared, kept in self._trainables if shared == config), None)
        if trainable is None:
            # As for `cached`: every worker draws the same split, and the trial's seed is untouched.
            with worker.memory.adopting(), worker.generators.untouched(), worker.clean.keeping():
                del self._kept[: -_MOST_KEPT + 1]
                worker.generators.seed(0)
                trainable = self._kind()
                trainable.device = attempt.start.device
                with guarding_setup(self._kind) if self.shared else contextlib.nullcontext():
                    trainable.setup(config)
                trainable._is_set_up = True
            self._trainables.append((config, weakref.ref(trainable)))
        self._kept = [*(each for each in self._kept if each is not trainable), trainable]
        return trainable


def _warn_of_common_draws(lane: Lane) -> None:
    lane.attempt.warn(
        "common_draws",
        "step() draws from a global random generator, as a shuffling DataLoader does. So "
        "only trials at the same iteration are stacked, which is slower. Use stack.batches(), and "
        "draw with torch inside the loss.",
    )


def _warn_of_difference(lane: Lane, other: Lane) -> None:
    ours, theirs = lane.signature, other.signature
    name = next(key for key in {**ours, **theirs} if ours.get(key, ...) != theirs.get(key, ...))
    lane.attempt.warn(
        "unlike_lanes",
        f"trials differ in {name}, so they train in separate stacks, which is slower. If "
        "that is meant, add the parameter behind it to `shared`. A number that differs by trial "
        "can be a buffer of the module, or an argument from stack.values().",
    )


def _split(value: Any, path: str, count: int) -> list[Any]:
    """One for each lane."""
    if isinstance(value, Mapping):
        columns = [_split(item, f"{path}/{key}", count) for key, item in value.items()]
        return [dict(zip(value, (each[lane] for each in columns))) for lane in range(count)]
    if value is None or isinstance(value, (int, str)):
        return [value] * count
    rows = getattr(value, "rows", value)
    rows = rows.tolist() if hasattr(rows, "tolist") else rows
    if not isinstance(rows, (list, tuple)) or len(rows) != count:
        raise ValueError(
            f'the metric "{path[1:]}" needs a value for each lane, as stack.update and '
            "stack.evaluate return. Take means within the function that they get, not over lanes."
        )
    return list(rows)
