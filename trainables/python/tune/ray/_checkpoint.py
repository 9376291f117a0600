"""Ray's Checkpoint: a folder on this machine."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tune.ray._errors import refuse_given


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], filesystem: Any = None) -> None:
        refuse_given("Checkpoint", "Use a local folder.", filesystem=filesystem)
        self.path = os.path.abspath(path)

    def __repr__(self) -> str:
        return f"Checkpoint(filesystem=local, path={self.path})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    @classmethod
    def from_directory(cls, path: str | os.PathLike[str]) -> Checkpoint:
        return cls(path)

    @contextlib.contextmanager
    def as_directory(self) -> Iterator[str]:
        """Gives the folder itself, which is not to be changed."""
        yield self.path

    def to_directory(self, path: str | os.PathLike[str] | None = None) -> str:
        """Copies the trainable's own files, and returns where to."""
        target = tempfile.mkdtemp(prefix="checkpoint_") if path is None else os.fspath(path)
        shutil.copytree(
            self.path, target, ignore=shutil.ignore_patterns(".tune-*"), dirs_exist_ok=True
        )
        return target

    def get_metadata(self) -> dict[str, Any]:
        return dict(json.loads(self._metadata.read_bytes())) if self._metadata.exists() else {}

    def set_metadata(self, metadata: dict[str, Any]) -> None:
        self._metadata.write_text(json.dumps(metadata))

    def update_metadata(self, metadata: dict[str, Any]) -> None:
        self.set_metadata({**self.get_metadata(), **metadata})

    @property
    def _metadata(self) -> Path:
        return Path(self.path, ".metadata.json")
