"""Notices a restored function whose loop counts from the start again, as `range(8)` does.

A checkpoint holds the loop's counters as they were at the trial's very first result. If a restored
attempt's first result finds the same, the loop has started over.
"""

from __future__ import annotations

import ast
from types import FrameType
from typing import Any, Optional

from tune._worker.training_loop import Loop

Place = Optional[tuple[Loop, FrameType]]

_LIGHTNING_LOOPS = ("lightning.pytorch.loops.fit_loop", "pytorch_lightning.loops.fit_loop")


def _value(node: ast.AST, frame: FrameType) -> Any:
    """Of a variable, or of a plain attribute of one. It runs no code."""
    if isinstance(node, ast.Attribute):
        return getattr(_value(node.value, frame), "__dict__", {}).get(node.attr)
    name = node.id if isinstance(node, ast.Name) else ""
    return frame.f_locals.get(name, frame.f_globals.get(name))


def _head(loop: Loop) -> list[ast.AST]:
    node = loop.node
    parts = [node.target, node.iter] if isinstance(node, ast.For) else [node.test]
    return [each for part in parts for each in ast.walk(part)]


def _counters(loop: Loop, frame: FrameType) -> dict[str, int]:
    named = (node for node in _head(loop) if isinstance(node, (ast.Name, ast.Attribute)))
    values = {ast.unparse(node): _value(node, frame) for node in named}
    if frame.f_globals.get("__name__") in _LIGHTNING_LOOPS:
        values["epoch"] = frame.f_locals["self"].trainer.current_epoch
    return {name: value for name, value in values.items() if type(value) is int}


def _uses_target(loop: Loop) -> bool:
    if not isinstance(loop.node, ast.For):
        return False
    targets = {each.id for each in ast.walk(loop.node.target) if isinstance(each, ast.Name)}
    body = (each for statement in loop.node.body for each in ast.walk(statement))
    return any(isinstance(each, ast.Name) and each.id in targets for each in body)


class RestartCheck:
    """`earlier` is the `record` of the checkpoint that the attempt starts from, at `iteration`."""

    def __init__(self, earlier: dict[str, Any] | None, iteration: int) -> None:
        self.warning: str | None = None
        self.has_read_iteration = False
        self._is_restored = iteration > 0
        self._first: dict[str, int] | None = (earlier or {}).get("first")
        # Whether it is known to count. The integers of a `while` may be anything.
        self._counts: bool = (earlier or {}).get("counts", False)
        self._suspect: str | None = None

    def on_first_report(self, place: Place) -> None:
        if place is None or any(
            getattr(each, "attr", "") == "iteration" for each in _head(place[0])
        ):
            return
        loop, counters = place[0], _counters(*place)
        if not self._is_restored:
            self._first = counters
            targets = ast.walk(loop.node.target) if isinstance(loop.node, ast.For) else ()
            self._counts = not counters.keys().isdisjoint(["epoch", *map(ast.unparse, targets)])
        elif self._counts and counters == self._first:
            file, function, _ = loop.name.rsplit(":", 2)
            is_lightning = file == "fit_loop.py"
            self._suspect = "trainer.fit" if is_lightning else f"the loop in {function} ({file})"
            if _uses_target(loop) and not self.has_read_iteration:
                self._warn()

    def on_second_report(self, place: Place) -> None:
        if place is not None and self._first and not self._is_restored:
            now = _counters(*place)
            self._counts |= any(now.get(name) == then + 1 for name, then in self._first.items())

    def on_return(self) -> None:
        """A loop that a limit ends, and that ignores its counter, may start over at no harm."""
        if self._suspect is not None and not self.has_read_iteration:
            self._warn()

    def record(self) -> dict[str, Any]:
        return {"first": self._first, "counts": self._counts}

    def _warn(self) -> None:
        cure = (
            "Resume it with ckpt_path, or give it max_epochs less trial.iteration."
            if self._suspect == "trainer.fit"
            else "Start it at trial.iteration, as in `for epoch in range(trial.iteration, epochs)`."
        )
        self.warning = (
            f"{self._suspect} counts from the start again after a checkpoint is restored, so a "
            f"resumed trial trains for longer than the others. {cure}"
        )
