"""Which numbers of the config differ between a checkpoint and the trial that loads it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any


def numbers_in(config: Any, path: str = "") -> dict[str, float]:
    """By paths such as "/optimizer/lr"."""
    if isinstance(config, (dict, list, tuple)):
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
