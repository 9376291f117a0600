"""Ray's Trainable class."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from tune.ray._checkpoint import Checkpoint
from tune.ray._session import current, get_context

_DICT_FILE = "dict_checkpoint.pkl"


class Saved(NamedTuple):
    checkpoint: Checkpoint
    metrics: dict[str, Any]


class Trainable:
    def __init__(self, config: dict[str, Any] | None = None, **_: object) -> None:
        self.config = config or {}
        session = current()
        self._iteration: int = 0 if session is None else session.first_iteration
        self.setup(self.config)

    def setup(self, config: dict[str, Any]) -> None:
        pass

    def step(self) -> dict[str, Any]:
        raise NotImplementedError(f"{type(self).__name__} has no step().")

    def save_checkpoint(self, checkpoint_dir: str) -> Any:
        """Writes into the folder, or returns a dict."""
        raise NotImplementedError(f"{type(self).__name__} has no save_checkpoint().")

    def load_checkpoint(self, checkpoint: Any) -> None:
        """Gets that folder, or that dict."""
        raise NotImplementedError(f"{type(self).__name__} has no load_checkpoint().")

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return False

    def cleanup(self) -> None:
        pass

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        return None

    def train(self) -> dict[str, Any]:
        result = self.step()
        self._iteration += 1
        return (
            {**result, "training_iteration": self._iteration}
            if isinstance(result, dict)
            else result
        )

    def save(self, checkpoint_dir: str | os.PathLike[str] | None = None) -> Saved:
        folder = Path(checkpoint_dir or tempfile.mkdtemp(prefix="checkpoint_"))
        folder.mkdir(parents=True, exist_ok=True)
        state = self.save_checkpoint(str(folder))
        if isinstance(state, dict):
            (folder / _DICT_FILE).write_bytes(cloudpickle.dumps(state))
        elif state is not None and Path(state) != folder:
            raise ValueError("save_checkpoint must return a dict, None, or the folder that it got.")
        return Saved(Checkpoint(folder), {"training_iteration": self._iteration})

    def restore(self, checkpoint_path: Saved | Checkpoint | str | os.PathLike[str]) -> None:
        if isinstance(checkpoint_path, Saved):
            checkpoint_path, metrics = checkpoint_path
            self._iteration = metrics["training_iteration"]
        folder = (
            checkpoint_path.path if isinstance(checkpoint_path, Checkpoint) else checkpoint_path
        )
        file = Path(folder, _DICT_FILE)
        self.load_checkpoint(cloudpickle.loads(file.read_bytes()) if file.exists() else str(folder))

    def stop(self) -> None:
        self.cleanup()

    def get_config(self) -> dict[str, Any]:
        return self.config

    @property
    def iteration(self) -> int:
        return self._iteration

    @property
    def training_iteration(self) -> int:
        return self._iteration

    @property
    def trial_id(self) -> str:
        return get_context().get_trial_id() or "default"

    @property
    def trial_name(self) -> str:
        return get_context().get_trial_name() or "default"

    @property
    def logdir(self) -> str:
        return get_context().get_trial_dir() or os.getcwd()
