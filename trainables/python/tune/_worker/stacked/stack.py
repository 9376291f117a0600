"""What `Stacked.step` gets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tune._worker.stacked.guards import ModuleWatch
from tune._worker.stacked.lane import Lane
from tune._worker.stacked.model import StackedModel
from tune._worker.stacked.optimizer import send_to
from tune._worker.stacked.stacked import SharedConfig


class PerLane:
    """A tensor with a row for each lane. In `update` and `evaluate`, each lane gets its own."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise AttributeError(
                f"this holds a tensor for each lane, and has no .{name}. Pass it to stack.update "
                "or stack.evaluate, and use it in the function, which gets one lane's."
            )


class Stack:
    """The trials that train together in this iteration. `len` counts them."""

    __module__ = "tune"  # stored pickles name it so, wherever this file is

    def __init__(self, lanes: Sequence[Lane]) -> None:
        #: Each has its own `config`, `model`, `optimizer` and `scheduler`.
        self.lanes = lanes
        trainable = lanes[0].trainable
        #: The shared parameters.
        self.config: Mapping[str, Any] = SharedConfig(lanes[0].config, trainable.shared)
        self._device = torch.device(trainable.device)
        self._model = StackedModel(lanes, self._device)
        self._watches = [ModuleWatch(lane.model) for lane in lanes]
        self._has_stepped_schedulers = False

    def __len__(self) -> int:
        return len(self.lanes)

    @property
    def iterations(self) -> PerLane:
        """How many results each lane has reported. Lanes come and go, so these differ."""
        return self.per_lane([lane.attempt.iteration for lane in self.lanes])

    def values(self, path: str) -> PerLane:
        """Each lane's value of a numeric parameter, such as "loss/smoothing"."""
        keys = path.split("/")
        return self.per_lane(
            [functools.reduce(dict.__getitem__, keys, lane.config) for lane in self.lanes]
        )

    def per_lane(self, rows: Tensor | Sequence[Any]) -> PerLane:
        """Marks `rows` as having one for each lane."""
        if len(rows) != len(self):
            raise ValueError(f"per_lane() got {len(rows)} rows for {len(self)} lanes.")
        return PerLane(send_to(self._device, torch.as_tensor(rows)))

    def batches(
        self, *tensors: Tensor, size: int, drop_last: bool = False
    ) -> Iterator[tuple[PerLane, ...]]:
        """One epoch over the rows of `tensors`, which each lane shuffles in its own way."""
        count = len(tensors[0])
        if any(len(each) != count for each in tensors):
            raise ValueError(f"batches() got tensors of {list(map(len, tensors))} rows.")
        generator, orders = torch.Generator(), torch.empty(len(self), count, dtype=torch.long)
        for lane, order in zip(self.lanes, orders):
            torch.randperm(count, generator=generator.manual_seed(lane.next_seed()), out=order)
        sent = {each.device: send_to(each.device, orders) for each in tensors}
        for start in range(0, count - size + 1 if drop_last else count, size):
            rows = {
                device: each[:, start : start + size].flatten() for device, each in sent.items()
            }
            parts = (each.index_select(0, rows[each.device]) for each in tensors)
            yield tuple(self.per_lane(each.unflatten(0, (len(self), -1))) for each in parts)

    def update(
        self, loss: Callable[..., Tensor], *arguments: Any, clip: float | PerLane | None = None
    ) -> Tensor:
        """Takes one optimizer step on `loss(model, *arguments)`, and returns each lane's loss.

        `clip` is the greatest norm of a lane's gradient.
        """
        with torch.enable_grad():
            losses = self._call(loss, arguments, trains=True)
            if not isinstance(losses, Tensor) or losses.shape != (len(self),):
                raise TypeError(
                    "the function for update() returns one lane's loss, a scalar tensor."
                )
            self._model.optimizer.descend(losses, clip.rows if isinstance(clip, PerLane) else clip)
        return losses.detach()

    def evaluate(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(model, *arguments)` in evaluation mode and without gradients.

        It returns a tensor, or a dict or tuple of them. Each gets the lanes as its first dimension.
        """
        with torch.no_grad():
            return self._call(function, arguments, trains=False)

    def step_schedulers(self, metric: Tensor | None = None) -> None:
        """Call it where a lone trial would call `scheduler.step()`.

        `metric` is for `ReduceLROnPlateau`, and has a value for each lane.
        """
        self._has_stepped_schedulers = True
        values = [] if metric is None else self.per_lane(metric).rows.tolist()
        for index, lane in enumerate(self.lanes):
            if lane.scheduler is None:
                raise ValueError("there is no scheduler to step. Return it third from build().")
            lane.attempt.make_current()
            lane.scheduler.step(*values[index : index + 1])

    def _check_step(self) -> None:
        """For the runner, after `Stacked.step`."""
        for watch in self._watches:
            watch.expect_unchanged()
        if self.lanes[0].scheduler is not None and not self._has_stepped_schedulers:
            raise RuntimeError(
                "build() returns a scheduler, but step() calls no stack.step_schedulers()."
            )

    def _call(self, function: Callable[..., Any], arguments: Sequence[Any], trains: bool) -> Any:
        dims = [0 if isinstance(each, PerLane) else None for each in arguments]
        return self._model.call(function, list(map(self._argument, arguments)), dims, trains)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, PerLane):
            return value.rows
        return send_to(self._device, value) if isinstance(value, Tensor) else value
