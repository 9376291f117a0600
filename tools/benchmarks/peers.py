"""Other tools, installed into build/peers to be measured beside tune."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from tools.benchmarks.measuring import BUILD, scratch, seconds_to_run

HERE = Path(__file__).parent
PYTHON = BUILD / "peers/bin/python"


def install(package: str, *companions: str) -> str:
    """Installs each, by default its newest release, and returns the version of the first."""
    if not PYTHON.exists():
        # Peers then train with the very libtorch that we do.
        venv = [sys.executable, "-m", "venv", "--system-site-packages", str(BUILD / "peers")]
        subprocess.run(venv, check=True)
    pip: list[str | Path] = [PYTHON, "-m", "pip", "install", "--quiet", "--upgrade"]
    subprocess.run([*pip, package, *companions], check=True)
    name = re.split(r"[=\[]", package)[0]
    ask = f"from importlib.metadata import version; print(version({name!r}))"
    return subprocess.check_output([PYTHON, "-c", ask], text=True).strip()


def under_ray(script: str, *arguments: object) -> Any:
    """Runs a script that leaves figures.json in the folder it is given, with no network."""
    module = f"tools.benchmarks.{Path(script).stem}"
    with scratch() as folder:
        seconds_to_run([HERE / "isolated", PYTHON, "-m", module, folder, *map(str, arguments)])
        return json.loads((folder / "figures.json").read_text())
