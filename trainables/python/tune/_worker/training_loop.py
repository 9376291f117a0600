"""Finds a trainable's training loop in its source, and notices when it is entered or repeated.

It is the outermost loop that begins after the last `track`, and that the first `report` comes from,
in whichever function. A checkpoint names it, so that the next attempt knows it ahead.
"""

from __future__ import annotations

import ast
import functools
import linecache
import os
import re
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tune._shared.files import PACKAGE_FOLDER


class Loop(NamedTuple):
    #: Its file, its function and its number there. That outlasts most edits, and a move.
    name: str
    lines: range
    #: Those of its `for` or `while`.
    head: range
    calls_report: bool
    node: ast.For | ast.While


def _user_frames() -> list[FrameType]:
    """Those on the stack that are not tune's own, outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


@functools.cache
def _loops_by_function(file: str) -> dict[int, list[Loop]]:
    """Outer loops first, by the first line of their function. Empty if there is no source."""
    found: dict[int, list[Loop]] = {}
    # A notebook's cell gets another file name whenever it is edited, and in Colab whenever it runs.
    place = "cell" if re.search(r"ipykernel_\d+/|^<ipython-input", file) else os.path.basename(file)

    def visit(node: ast.AST, function: str, first_line: int) -> None:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            function = node.name
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        if isinstance(node, (ast.For, ast.While)):
            loops = found.setdefault(first_line, [])
            name = f"{place}:{function}:{len(loops)}"
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            calls_report = any(getattr(each, "attr", None) == "report" for each in ast.walk(node))
            head = range(node.lineno, node.body[0].lineno)
            loops.append(Loop(name, lines, head, calls_report, node))
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, function, first_line)

    try:
        visit(ast.parse("".join(linecache.getlines(file))), "", 0)
    except SyntaxError:  # it is being edited
        return {}
    return found


def _loops_of(code: CodeType) -> list[Loop]:
    return _loops_by_function(code.co_filename).get(code.co_firstlineno, [])


def find_loop(name: str) -> tuple[Loop, FrameType] | None:
    """The loop of that name, if the caller is in it, and the frame that runs it."""
    for frame in _user_frames():
        for loop in _loops_of(frame.f_code):
            if loop.name == name and frame.f_lineno in loop.lines:
                return loop, frame
    return None


class LoopFinder:
    """Make it inside `track`. `known` is the loop's name, if an earlier attempt has found it."""

    def __init__(self, known: str | None) -> None:
        self._known = known or ""
        self._tracked_at = {frame.f_code: frame.f_lineno for frame in _user_frames()}
        self._traced: list[FrameType] = []
        self._on_entry: Callable[[str], None] | None = None

    def watch(self, on_entry: Callable[[str], None]) -> bool:
        """Traces the code until it enters the known loop, or one ahead that calls `report`.

        Returns False if there is neither, or if a debugger is tracing.
        """
        frames = [frame for frame in _user_frames() if self._awaited(frame.f_code)]
        if sys.gettrace() is not None or not (frames or self._known):
            return False
        self._traced, self._on_entry = frames, on_entry
        for frame in frames:
            frame.f_trace = self._trace_line
        sys.settrace(self._trace_call)
        return True

    def stop(self) -> None:
        if sys.gettrace() == self._trace_call:
            sys.settrace(None)
            for frame in self._traced:
                frame.f_trace = None
        self._traced, self._on_entry = [], None

    def current(self) -> str | None:
        """The name of the training loop that the caller is in."""
        for frame in _user_frames():
            tracked_at = self._tracked_at.get(frame.f_code, 0)
            for loop in _loops_of(frame.f_code):
                if frame.f_lineno in loop.lines and tracked_at not in loop.lines:
                    return loop.name
        return None

    def _awaited(self, code: CodeType) -> list[Loop]:
        tracked_at = self._tracked_at.get(code)
        if tracked_at is None:
            is_known_function = f":{code.co_name}:" in self._known
            loops = _loops_of(code) if is_known_function else []
            return [loop for loop in loops if loop.name == self._known]
        ahead = [loop for loop in _loops_of(code) if loop.lines.start > tracked_at]
        return [loop for loop in ahead if loop.calls_report or loop.name == self._known]

    def _trace_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        if not self._awaited(frame.f_code):
            return None
        self._traced.append(frame)
        return self._trace_line

    def _trace_line(self, frame: FrameType, _event: str, _argument: object) -> Any:
        for loop in self._awaited(frame.f_code):
            if frame.f_lineno in loop.lines and (on_entry := self._on_entry) is not None:
                self.stop()
                on_entry(loop.name)
        return self._trace_line if self._on_entry is not None else None


class TopWatch:
    """Made inside `report`, it traces the frames that called that, as far as the loop's top.

    `on_back` is called when one of them jumps back, and `on_body` when that has led to the loop's
    body, not out of the loop.
    """

    def __init__(self, on_back: Callable[[], None], on_body: Callable[[], None]) -> None:
        self._on_back: Callable[[], None] | None = on_back
        self._on_body = on_body
        #: Whether any statement has run since `report`.
        self.has_run_code = False
        # Where each frame was during the report, and the heads of the loops around that.
        self._places: dict[FrameType, tuple[int, set[int]]] = {}
        for frame in _user_frames():
            loops = [loop for loop in _loops_of(frame.f_code) if frame.f_lineno in loop.lines]
            self._places[frame] = frame.f_lasti, {line for loop in loops for line in loop.head}
            frame.f_trace = self._trace
        sys.settrace(lambda *_: None)

    def stop(self) -> None:
        if self._places:
            sys.settrace(None)
        while self._places:
            self._places.popitem()[0].f_trace = None

    def _trace(self, frame: FrameType, event: str, _argument: object) -> Any:
        if event == "line" and frame in self._places:
            place, heads = self._places[frame]
            is_back, is_head = frame.f_lasti <= place, frame.f_lineno in heads
            if is_back and (on_back := self._on_back) is not None:
                self._on_back = None
                on_back()
            if is_back and not is_head:
                self.stop()
                self._on_body()
            self.has_run_code |= not is_head
        return self._trace if self._places else None
