"""Small helpers that Ray's tutorials import."""

from __future__ import annotations

import pprint
from collections.abc import Mapping
from typing import Any

from cloudpickle import dump, dumps, load, loads

from tune.ray._trial import flattened

__all__ = ["dump", "dumps", "load", "loads"]

DONE = "done"
TIME_TOTAL_S = "time_total_s"
TRAINING_ITERATION = "training_iteration"


def flatten_dict(dt: Mapping[str, Any], delimiter: str = "/") -> dict[str, Any]:
    return flattened(dt, delimiter=delimiter)


def pretty_print(result: Mapping[str, Any]) -> str:
    return pprint.pformat({key: value for key, value in result.items() if key != "config"})
