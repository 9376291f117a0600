"""The order that begins an attempt. docs/protocol.md describes its fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Start(NamedTuple):
    trial: int
    attempt: int
    config: dict[str, Any]
    seed: int
    dir: str
    device: str
    reason: str
    iteration: int
    loop_seed: int | None = None
    checkpoint: str | None = None
    rank: int = 0
    world_size: int = 1
    master_port: int | None = None
    at_limit: bool = False
    metric_optional: bool = False

    @classmethod
    def from_order(cls, order: Mapping[str, Any]) -> Start:
        return cls(**{name: order[name] for name in cls._fields if name in order})

    @property
    def key(self) -> tuple[int, int]:
        """Names the attempt."""
        return self.trial, self.attempt

    @property
    def is_clone(self) -> bool:
        return self.reason == "cloned"

    @property
    def is_resumed(self) -> bool:
        return self.reason == "resumed"
