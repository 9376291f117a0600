"""The time and memory that it takes to resume a directory, by its number of results."""

from __future__ import annotations

from pathlib import Path

from tools.benchmarks.measuring import (
    TUNE,
    noop_config,
    print_table,
    run_command,
    scratch,
    seconds_to_run,
    spread,
)
from tools.benchmarks.memory import seconds_and_peak_mib

TRIALS = 100


def run(runs: int) -> None:
    rows = [["results", "journal, MB", "seconds to resume", "peak memory, MiB"]]
    for results in (100_000, 1_000_000):
        with scratch() as folder:
            seconds_to_run(run_command(folder, noop_config(TRIALS, results // TRIALS)))
            megabytes = (folder / "experiment/journal.jsonl").stat().st_size / 1e6
            resume: list[str | Path] = [TUNE, "resume", folder / "experiment"]
            seconds, memory = zip(*(seconds_and_peak_mib(resume) for _ in range(runs)))
        rows.append([f"{results:,}", f"{megabytes:.0f}", spread(seconds), spread(memory)])
    print_table(rows)
