"""Options as they were declared then, as they are declared now, and as they were saved.

What is declared as before goes on from its saved value; a changed rate keeps its decay; anything
else that changed takes the new value.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

from tune._safetensors import is_array, is_tensor

Group = dict[str, Any]


def plain(value: Any) -> Any:
    """JSON that is equal for equal values. It is only for comparing."""
    if is_tensor(value) or is_array(value):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = list(map(plain, value))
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


def numbers_in(config: Any, path: str = "") -> dict[str, float]:
    """By paths such as "/optimizer/lr"."""
    if isinstance(config, (dict, list)):
        items = config.items() if isinstance(config, dict) else enumerate(config[:100])
        found = (numbers_in(item, f"{path}/{key}") for key, item in items)
        return {name: number for each in found for name, number in each.items()}
    return {path: config} if type(config) in (int, float) else {}


class ConfigChange:
    """The numbers that differ between the config that saved a state and the one that loads it."""

    def __init__(self, then: Mapping[str, float], now: Mapping[str, float]) -> None:
        self._then = then
        self.pairs = [(old, now[path]) for path, old in then.items() if now.get(path, old) != old]

    def new_value(self, old: Any) -> Any:
        """What has become of the one float of the config that was `old`; None if there is none."""
        if type(old) is not float or not old or list(self._then.values()).count(old) != 1:
            return None
        return next((new for each, new in self.pairs if each == old), old)


def merge(now: Any, then: Any, saved: Any) -> Any:
    """`then` is plain."""
    if plain(now) == then:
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
