"""How good a result each searcher finds, and with how much training, beside other tuners."""

from __future__ import annotations

import argparse
from pathlib import Path

from tools.benchmarks import search_on_functions, search_on_tables


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="the folder whose curves/ holds the tables")
    parser.add_argument("--only", choices=["functions", "tables"])


def run(runs: int, data: Path | None, only: str | None) -> None:
    if only != "tables":
        search_on_functions.compare(10 * runs)
    if only == "functions":
        return
    if files := sorted((data / "curves").resolve().glob("*.json")) if data else []:
        search_on_tables.compare(files, 10 * runs)
    else:
        print("The tables are skipped: --data gave none.")
