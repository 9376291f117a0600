"""How `report` stops a trainable, and how a trainable's error is told to tune."""

from __future__ import annotations

import importlib
import os
import traceback

from tune._shared.files import PACKAGE_FOLDER

_LONGEST_ERROR = 60_000


class Halted(BaseException):
    """Unwinds a trainable. It is no Exception, so that ordinary handlers let it pass."""


def is_halt(error: BaseException | None) -> bool:
    """A task group wraps what its tasks raise in an exception group."""
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple):
        return all(map(is_halt, members))
    return isinstance(error, Halted)


class StopsRun(Exception):
    """An error that would spoil other trials too, so that the whole run must stop."""


def describe(error: BaseException) -> str:
    """The cause in one line, and then the traceback from where the user's code begins."""
    frames = error.__traceback__
    ours = (PACKAGE_FOLDER, os.path.dirname(importlib.__file__), "<frozen importlib")
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    try:
        cause = f"{type(error).__name__}: {error}"
    except Exception:
        cause = type(error).__name__
    story = "".join(traceback.format_exception(type(error), error, frames))
    has_more = frames is not None or isinstance(error, SyntaxError)
    return cause[:_LONGEST_ERROR] + (f"\n{story[-_LONGEST_ERROR:].rstrip()}" if has_more else "")
