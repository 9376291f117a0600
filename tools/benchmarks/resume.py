"""The time and memory that it takes to resume a directory, by its number of results."""

from __future__ import annotations

import subprocess
import sys
import time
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

TRIALS = 100


def resume(experiment: Path) -> tuple[float, float]:
    """Seconds, and the controller's peak memory in MiB."""
    peak_kib = 0
    start = time.perf_counter()
    with subprocess.Popen(
        [TUNE, "resume", experiment, "--quiet"], stdout=subprocess.DEVNULL
    ) as process:
        # The kernel's own peak for a child would include this interpreter's, from before the exec.
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak_kib = int(line.split()[1])
            time.sleep(0.002)
    if process.returncode != 0:
        sys.exit("bench: tune resume failed")
    return time.perf_counter() - start, peak_kib / 1024


def run(runs: int) -> None:
    rows = [["results", "journal, MB", "seconds to resume", "peak memory, MiB"]]
    for results in (100_000, 1_000_000):
        with scratch() as folder:
            seconds_to_run(run_command(folder, noop_config(TRIALS, results // TRIALS)))
            megabytes = (folder / "experiment/journal.jsonl").stat().st_size / 1e6
            seconds, memory = zip(*(resume(folder / "experiment") for _ in range(runs)))
        rows.append([f"{results:,}", f"{megabytes:.0f}", spread(seconds), spread(memory)])
    print_table(rows)
