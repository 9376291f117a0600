"""What a trial reports, as JSON can hold it."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping
from typing import Any

_DEEPEST = 60


def to_json_value(value: Any, path: str = "", depth: int = 0) -> Any:
    """`value` with NumPy and torch scalars as numbers, and NaN and infinity as their strings."""
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, int) and value.bit_length() > 63:
        return to_json_value(float(str(value)))  # which, unlike float(value), may be infinite
    if value is None or isinstance(value, (int, str)):
        return value
    if depth > _DEEPEST:
        raise ValueError(f'the metric "{path[:80]}" is nested more than {_DEEPEST} deep.')
    if isinstance(value, (dict, Mapping)):  # testing for a dict first is much quicker
        prefix = f"{path}/" if path else ""
        return {
            str(key): to_json_value(item, f"{prefix}{key}", depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [to_json_value(item, path, depth + 1) for item in value]
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return to_json_value(float(value))
    if hasattr(value, "item") and hasattr(value, "shape"):
        if math.prod(value.shape) != 1:
            raise ValueError(
                f'the metric "{path}" has the shape {tuple(value.shape)}, but must have one '
                "element. Report its mean, or its tolist()."
            )
        return to_json_value(value.item(), path, depth + 1)
    raise TypeError(
        f'the metric "{path}" is a {type(value).__name__}. Report numbers, strings, booleans, '
        "None, or dicts and lists of those."
    )


def with_floats(value: Any) -> Any:
    """Undoes `to_json_value`'s spelling of the numbers that are not finite."""
    if isinstance(value, dict):
        return {key: with_floats(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(with_floats, value))
    return float(value) if value in ("NaN", "Infinity", "-Infinity") else value


def to_summary(returned: Mapping[Any, Any], most_bytes: int) -> dict[str, Any]:
    """What a function returned. A model or an array in it is no error, and shows by its type."""
    summary = {}
    for key, value in returned.items():
        try:
            entry = to_json_value(value, str(key))
        except (TypeError, ValueError):
            entry = f"<{type(value).__name__}>"
        if (size := len(json.dumps({str(key): entry}))) > most_bytes // 2:
            entry = f"<{type(value).__name__}>"
            size = len(json.dumps({str(key): entry}))
        if size <= most_bytes:
            summary[str(key)] = entry
            most_bytes -= size
    return summary
