"""The kinds of entry in the table of what a process's trials share."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


class Shared:
    """One thing that a trial can change for the whole process. Both functions get the module.

    `get` returns a value that later changes do not reach. Without `put`, a trial that changes it
    costs the worker. Without `get`, `put` runs after every trial, and is given None.
    """

    __slots__ = ("get", "put", "put_after_error", "what")

    def __init__(
        self,
        what: str,
        get: Callable[[Any], Any] | None,
        put: Callable[[Any, Any], object] | None,
        put_after_error: Callable[[Any, Any], object] | None = None,
    ) -> None:
        self.what, self.get, self.put = what, get, put
        self.put_after_error = put_after_error or put


def attribute(path: str) -> Shared:
    """A setting that is assigned to, such as "backends.cudnn.benchmark"."""
    owner, _, name = path.rpartition(".")

    def put(module: Any, value: Any) -> None:
        setattr(operator.attrgetter(owner)(module) if owner else module, name, value)

    return Shared(path, operator.attrgetter(path), put)


def accessors(getter: str, setter: str | None, *arguments: object) -> Shared:
    """A setting with two functions. Both take `arguments` first."""
    get, put = operator.attrgetter(getter), setter and operator.attrgetter(setter)
    return Shared(
        f"{getter}()",
        lambda module: get(module)(*arguments),
        (lambda module, value: put(module)(*arguments, value)) if put else None,
    )


def contents(path: str) -> Shared:
    """A dict or a list that is changed in place."""
    find = operator.attrgetter(path)

    def put(module: Any, saved: Any) -> None:
        live = find(module)
        live.clear()
        (live.extend if isinstance(live, list) else live.update)(saved)

    return Shared(path, lambda module: find(module).copy(), put)


def options(what: str, get: Callable[[Any], Any], put: Callable[[Any, Any, Any], object]) -> Shared:
    """Many settings by name. `put(module, name, value)` is called for each that has changed."""

    def put_changed(module: Any, saved: dict[Any, Any]) -> None:
        for name, value in get(module).items():
            if name in saved and saved[name] != value:
                put(module, name, saved[name])

    return Shared(what, get, put_changed)


def always(what: str, act: Callable[[Any], object]) -> Shared:
    return Shared(what, None, lambda module, _: act(module))
