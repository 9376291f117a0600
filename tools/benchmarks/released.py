"""Release 0.1.0, built under build/released to be measured beside this tree."""

from __future__ import annotations

import subprocess
from pathlib import Path

from tools.benchmarks.measuring import BUILD

COMMIT = "906443f"


def build() -> Path:
    """Returns its `tune` command. The first call takes some minutes."""
    tree = BUILD / "released"
    if not (tree / "tools/setup").exists():
        tree.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", COMMIT], cwd=BUILD.parent)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
    subprocess.run([tree / "tools/setup", "--cpu"], check=True)
    return tree / "build/bin/tune"
