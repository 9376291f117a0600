"""How `report` stops a trainable."""

from __future__ import annotations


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
