"""What a worker keeps in a checkpoint, beside the trainable's own state."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

NOTES_FILE = ".tune-generators.json"


class Notes(NamedTuple):
    #: The process's random generators.
    generators: dict[str, Any]
    #: What `LoopStart.record` gave.
    loop: dict[str, Any]
    #: The tracked names under which this rank saved nothing.
    unsaved: list[str]
    #: Set if the trainable passed files of its own to `report`. A single file has its name here.
    own_checkpoint: dict[str, Any] | None


def read_notes(checkpoint: str | Path | None) -> Notes:
    """They are empty without a checkpoint, or for one that was made by hand."""
    saved: dict[str, Any] = {}
    if checkpoint and (file := Path(checkpoint, NOTES_FILE)).exists():
        saved = json.loads(file.read_bytes())
    saved.pop("persistent_workers", None)  # only for `tune verify`
    return Notes(
        loop=saved.pop("loop", {}),
        unsaved=saved.pop("unsaved", []),
        own_checkpoint=saved.pop("brought", None),
        generators=saved,
    )


def rank_zero_folder(folder: Path) -> Path:
    """In a group's checkpoint, each other rank has a subfolder of rank 0's."""
    return folder.parent if folder.name.startswith(".rank_") else folder
