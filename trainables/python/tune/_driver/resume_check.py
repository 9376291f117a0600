"""What a resume does about a trainable that differs from the stored one."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any

from tune._driver.error import Error
from tune._driver.results import Results
from tune._shared.stored import MANIFEST

_START_ANEW = "To start a new experiment, give another name or dir."


def check_changes(new: dict[str, Any], folder: Path) -> str:
    """Takes the new trainable's manifest, and may refuse it. Returns what has changed."""
    stored = folder / "trainable"
    try:
        old = json.loads((stored / MANIFEST).read_bytes())
    except (OSError, ValueError):  # one that is missing or damaged is simply replaced
        return ""
    edited = [name for name, crc in new["modules"].items() if old["modules"].get(name, crc) != crc]
    # The engine refuses another name.
    if old["name"] != new["name"] or (old["code"] == new["code"] and not edited):
        return ""
    what = f"the module {edited[0]}" if edited else f"{new['name']}, or a value that it uses,"
    if not any(trial.training_iteration for trial in Results(folder).trials):
        return what

    for path, options in new["options"].items():
        before = old["options"].get(path, {})
        if any(before.get(name) != crc and crc in before.values() for name, crc in options.items()):
            raise Error(
                f"param_space{path.replace('/', '.')}: its options have another order than when "
                f"the trials in {folder} ran, and only the order tells them apart. {_START_ANEW}"
            )
    # With another random split, a resumed trial would be scored on its training data.
    for checksum, description in old["data"].items():
        if checksum not in new["data"]:
            raise Error(
                f"{new['name']} uses other data than when the trials in {folder} ran: "
                f"{description} has changed, as it does with a random split that has no seed. To "
                f"go on with the old data, run `tune resume {shlex.quote(str(folder))}`. To go on "
                f"with the new, first delete {stored}. {_START_ANEW}"
            )
    return what
