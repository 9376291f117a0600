"""Finds out why something cannot be pickled."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from tune._driver.pickler import new_pickler
from tune._driver.project import names_in
from tune._shared.functions import closure_of


def explain(roots: dict[str, object], error: Exception) -> str:
    """Follows the references that fail, as in: train > logger > _lock."""
    path: list[str] = []
    seen: set[int] = set()
    value: object = roots
    while culprit := next(_failing_members(value, seen), None):
        name, value = culprit
        path.append(name)
    kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    return (
        f"{' > '.join(path) or 'the trainable'} (of type {kind}) cannot be pickled for the "
        f"workers: {error}. Create it inside the trainable, with trial.cached(key, make) if that "
        "is slow."
    )


def _failing_members(value: object, seen: set[int]) -> Iterator[tuple[str, object]]:
    pickler = new_pickler()
    failing = [
        (name, member)
        for name, member in _members(value)
        if id(member) not in seen and not pickler.can_pickle(member)
    ]
    # A function may fail only because it refers back to `value`, so other objects come first.
    for name, member in sorted(failing, key=lambda each: callable(each[1])):
        seen.add(id(member))
        yield name, member


def _members(value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, FunctionType):
        yield from closure_of(value)
        for name in names_in(value.__code__):
            if name in value.__globals__:
                yield name, value.__globals__[name]
        yield from zip(
            value.__code__.co_varnames[: value.__code__.co_argcount][::-1],
            (value.__defaults__ or ())[::-1],
        )
        yield from (value.__kwdefaults__ or {}).items()
    elif isinstance(value, functools.partial):
        yield "its function", value.func
        yield from ((f"argument {number}", each) for number, each in enumerate(value.args, 1))
        yield from value.keywords.items()
    elif isinstance(value, MethodType):
        yield from [("self", value.__self__), (value.__name__, value.__func__)]
    elif isinstance(value, dict):
        yield from ((str(key), each) for key, each in value.items())
    elif isinstance(value, (list, tuple, set)):
        yield from ((f"item {number}", each) for number, each in enumerate(value))
    else:
        attributes = getattr(value, "__dict__", {})
        yield from (
            each
            for each in attributes.items()
            if each[0] not in ("__dict__", "__weakref__", "_abc_impl")
        )
        if type(value).__module__ == "__main__":
            yield type(value).__name__, type(value)
