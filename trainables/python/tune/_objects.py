"""The parameters that JSON cannot hold, such as classes. The engine knows them by their names."""

from __future__ import annotations

from typing import Any, NamedTuple


class Objects(NamedTuple):
    """A path is like "/optimizer/betas/0"."""

    #: By path, and then by name.
    named: dict[str, dict[str, object]]
    #: The paths of the lists that were given as tuples.
    tuples: set[str]

    def restore(self, value: Any, path: str = "") -> Any:
        """A config from the engine, as the user wrote its values."""
        if isinstance(value, dict):
            return {key: self.restore(each, f"{path}/{key}") for key, each in value.items()}
        if isinstance(value, list):
            items = [self.restore(each, f"{path}/{index}") for index, each in enumerate(value)]
            return tuple(items) if path in self.tuples else items
        if isinstance(value, str) and path in self.named:
            return self.named[path].get(value, value)
        return value
