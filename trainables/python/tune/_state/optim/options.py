"""Options as they were declared then, as they are declared now, and as they were saved.

What is declared as before goes on from its saved value; a changed rate keeps its decay; anything
else that changed takes the new value.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

from tune._state.tensors import is_array, is_tensor

Group = dict[str, Any]


def comparable(value: Any) -> Any:
    """JSON that is equal for equal values. It is only for comparing."""
    if is_tensor(value) or is_array(value):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): comparable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = list(map(comparable, value))
        return items if len(items) <= 100 else f"crc {zlib.crc32(repr(items).encode())}"
    return value if value is None or isinstance(value, (int, float, str)) else type(value).__name__


def snapshot(value: Any) -> Any:
    """A copy of the containers and tensors in it. A rate may be a tensor that changes."""
    if is_tensor(value):
        return value.clone()
    if type(value) is dict:
        return {key: snapshot(item) for key, item in value.items()}
    return list(map(snapshot, value)) if type(value) is list else value


def options_of(group: Group) -> Group:
    return {key: snapshot(item) for key, item in group.items() if not key.startswith("param")}


def rates_of(optimizer: Any) -> list[float]:
    return [float(group.get("lr") or 0) for group in optimizer.param_groups]


def set_option(group: Group, key: str, value: Any) -> None:
    if is_tensor(group.get(key)):
        group[key].fill_(value)
    else:
        group[key] = value


def merge(now: Any, then: Any, saved: Any) -> Any:
    """`then` is what `comparable` gave."""
    if comparable(now) == then:
        return saved
    if all(type(each) is dict for each in (now, then, saved)):
        changed = {
            key: merge(value, then[key], saved[key]) if key in then and key in saved else value
            for key, value in now.items()
        }
        return {**saved, **changed}
    if all(type(each) is list and len(each) == len(now) for each in (now, then, saved)):
        return list(map(merge, now, then, saved))
    return snapshot(now)


def base_rate(group: Group) -> float:
    """A scheduler moves "lr" as soon as it is made, perhaps to 0."""
    return float(group.get("initial_lr", group.get("lr")) or 0)


def scale_rate(now: Group, then: Group, saved: Any) -> float:
    new, old = base_rate(now), base_rate(then)
    if new == old:
        return float(saved)
    return new * (float(saved) / old) if old != 0 else float(now["lr"])


def merge_group(now: Group, then: Group, saved: Group) -> Group:
    merged: Group = {**saved, **merge(now, then, options_of(saved))}
    if now.get("lr") is not None and then.get("lr") is not None:
        for key in saved.keys() & {"lr", "initial_lr"}:
            merged[key] = scale_rate(now, then, saved[key])
    return merged
