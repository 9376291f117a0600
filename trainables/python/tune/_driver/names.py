"""How views show a trainable, or a parameter that is a Python object. A resume needs the same."""

from __future__ import annotations

import enum
import functools
import os
import re
import zlib
from typing import Any

_LONGEST = 80


def trainable_name(trainable: Any) -> str:
    while isinstance(trainable, functools.partial):
        trainable = trainable.func
    return str(getattr(trainable, "__name__", type(trainable).__name__))


def steady_repr(value: object) -> str:
    """Without the addresses, which differ from one process to the next."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def parameter_name(value: Any) -> str:
    if isinstance(value, (os.PathLike, enum.Enum)):
        return str(value)
    if isinstance(value, functools.partial):
        named = [f"{key}={parameter_name(each)}" for key, each in value.keywords.items()]
        arguments = ", ".join([*map(parameter_name, value.args), *named])
        text = f"{parameter_name(value.func)}({arguments})"
    elif callable(value) and hasattr(value, "__name__"):
        text = value.__name__
    elif isinstance(getattr(value, "shape", None), tuple) and value.shape:
        text = f"{type(value).__name__} of shape {tuple(value.shape)}"
    elif isinstance(value, (set, frozenset)):
        text = "{" + ", ".join(sorted(map(parameter_name, value))) + "}"
    else:
        text = " ".join(steady_repr(value).split())
    if len(text) <= _LONGEST:
        return text
    # The checksum keeps two pipelines apart that differ only in their last step.
    return f"{text[:40]}...{text[-26:]} [{zlib.crc32(text.encode()):08x}]"
