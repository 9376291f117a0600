"""The list of sizes and checksums that tune writes into each checkpoint."""

from __future__ import annotations

import json
import zlib
from pathlib import Path

_MANIFEST = ".tune-manifest.json"


def check(file: Path) -> None:
    """Raises a ValueError if `file` is in a checkpoint, and is not as it was saved."""
    file = file.resolve()
    # As deep as CHECKPOINT/.rank_1/model/state.safetensors.
    for folder in list(file.parents)[:3]:
        if not (folder / _MANIFEST).exists():
            continue
        try:
            listed = json.loads((folder / _MANIFEST).read_bytes())["files"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{folder} is damaged: {_MANIFEST} is not as it was saved.") from error
        name = str(file.relative_to(folder))
        if name in listed and listed[name] != fingerprint(file):
            raise ValueError(f"{folder} is damaged: {name} is not as it was saved.")
        return


def fingerprint(file: Path) -> dict[str, object]:
    crc = 0
    with file.open("rb") as stream:
        while piece := stream.read(1 << 20):
            crc = zlib.crc32(piece, crc)
        return {"bytes": stream.tell(), "crc": f"{crc:08x}"}
