"""The class that users derive from. It needs torch only once a trial runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tune._worker.stacked.stack import Stack


class Stacked:
    """A PyTorch trainable whose trials train together, `trials_per_worker` at a time.

    Write the model and its loss for one trial, and tune stacks them. One object serves every trial
    that agrees on `shared`, so only `setup` may assign its attributes.
    """

    __module__ = "tune"  # stored pickles name it so, wherever this file is

    #: The parameters that `setup` and `step` depend on, by paths such as "model/width".
    shared: Sequence[str] = ()
    #: "cuda:0" or "cpu". It is there from `setup` on.
    device: str = "cpu"
    _is_set_up = False

    def setup(self, config: Mapping[str, Any]) -> None:
        """Loads the data. `config` has only the shared parameters."""

    def build(self, config: dict[str, Any]) -> tuple[Any, ...]:
        """One trial's module; its Adam, AdamW or SGD, or Adam's options; and maybe a scheduler."""
        raise NotImplementedError(f"{type(self).__name__} has no build().")

    def step(self, stack: Stack) -> Mapping[str, Any]:
        """One iteration of every lane. Each metric has a value for each lane."""
        raise NotImplementedError(f"{type(self).__name__} has no step().")

    def __setattr__(self, name: str, value: object) -> None:
        if self._is_set_up:
            raise AttributeError(
                f"self.{name} would be shared by all trials of a stack, so only setup() may set "
                'it. For a parameter use stack.values("name") or stack.config, and for a count of '
                "epochs stack.iterations."
            )
        super().__setattr__(name, value)


class SharedConfig(Mapping[str, Any]):
    """The shared parameters of a config. Reading another is an error, even with `get`."""

    def __init__(self, config: Mapping[str, Any], shared: Sequence[str], prefix: str = "") -> None:
        self._config, self._shared, self._prefix = config, shared, prefix

    def __getitem__(self, key: str) -> Any:
        value, path = self._config[key], f"{self._prefix}{key}"
        if path in self._shared:
            return value
        if self._shows(key) and isinstance(value, Mapping):
            return SharedConfig(value, self._shared, f"{path}/")
        raise LookupError(
            f'"{path}" may differ between the trials of a stack. Add it to `shared`, or read it in '
            f'build(), or pass stack.values("{path}") to the loss.'
        )

    def __iter__(self) -> Iterator[str]:
        return filter(self._shows, self._config)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _shows(self, key: str) -> bool:
        return any(f"{each}/".startswith(f"{self._prefix}{key}/") for each in self._shared)
