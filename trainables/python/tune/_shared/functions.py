"""Looking inside a function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import FunctionType


def closure_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # it is not yet assigned
            yield name, cell.cell_contents
