"""Options as they were declared then, as they are declared now, and as they were saved.

What is declared as before goes on from its saved value; a changed rate keeps its decay; anything
else that changed takes the new value.
"""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Mapping
from typing import Any

from tune._state.safetensors import is_array, is_tensor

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
        self._then, self._now = then, now
        self.pairs = [(old, now[path]) for path, old in then.items() if now.get(path, old) != old]

    def new_value(self, option: str, old: Any) -> tuple[str, float] | None:
        """The one parameter that is named like the option and was `old`, and its value now."""
        pattern = r"(?<![a-z])lr(?![a-z])|learn.*rate" if option == "lr" else re.escape(option)
        paths = [path for path, each in self._then.items() if each == old and path in self._now]
        paths = [path for path in paths if re.search(pattern, path, re.IGNORECASE)]
        return (paths[0][1:], self._now[paths[0]]) if len(paths) == 1 and old else None

    def assigned_rate(self, before: float, after: float, scaled: float) -> float:
        """The trainable has changed a rate by hand: by a factor, which now gives `scaled`, or to a
        parameter of the config."""
        name, value = self.new_value("lr", after) or ("", scaled)
        if math.isclose(value, scaled):
            return value
        if before and math.isclose(factor := after / before, float(f"{factor:.2g}")):
            raise ValueError(
                f"the trainable changed a learning rate from {before} to {after}, and tune cannot "
                f'tell whether it multiplied by {factor:.2g} or took "{name}". Use an LR scheduler'
            )
        return value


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
