"""The parameters that JSON cannot hold, such as classes. The engine knows them by their names."""

from __future__ import annotations

from typing import Any, NamedTuple


class Objects(NamedTuple):
    """A path is like "/optimizer/betas/0"."""

    #: By path, and then by name.
    named: dict[str, dict[str, object]]
    #: The paths of the lists that were given as tuples.
    tuples: set[str]
    #: The keys of each dict in the order that they were written. The engine sorts them.
    keys: dict[str, dict[str, None]]

    def restore(self, value: Any, path: str = "") -> Any:
        """A config from the engine, as the user wrote its values."""
        if isinstance(value, dict):
            keys = (key for key in {**self.keys.get(path, {}), **value} if key in value)
            return {key: self.restore(value[key], f"{path}/{key}") for key in keys}
        if isinstance(value, list):
            items = [self.restore(each, f"{path}/{index}") for index, each in enumerate(value)]
            return tuple(items) if path in self.tuples else items
        if isinstance(value, str) and path in self.named:
            return self.named[path].get(value, value)
        return value
