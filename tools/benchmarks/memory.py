"""What processes hold, from /proc."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path


def kib_in(file: Path, field: str) -> int:
    """0 for a process that has gone."""
    with contextlib.suppress(OSError):
        for line in file.read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1])
    return 0


def all_in_this_namespace_mib() -> float:
    """The proportional set size of every process in the network namespace that `isolated` made."""
    own = Path("/proc/self/ns/net").readlink()
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "ns/net").readlink() == own:
                total += kib_in(process / "smaps_rollup", "Pss")
    return total / 1024


def seconds_and_peak_mib(command: Sequence[str | Path]) -> tuple[float, float]:
    """Of the command's own process."""
    peak_kib = 0
    start = time.perf_counter()
    with subprocess.Popen([*command, "--quiet"], stdout=subprocess.DEVNULL) as process:
        # The kernel's own peak for a child would include this interpreter's, from before the exec.
        while process.poll() is None:
            peak_kib = kib_in(Path(f"/proc/{process.pid}/status"), "VmHWM") or peak_kib
            time.sleep(0.01)
    if process.returncode != 0:
        sys.exit(f"bench: {command[0]} failed")
    return time.perf_counter() - start, peak_kib / 1024


def main(command: Sequence[str]) -> None:
    """Run through `isolated`, it prints the MiB of all the command's processes after a second."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(1)
        print(all_in_this_namespace_mib() - kib_in(Path("/proc/self/smaps_rollup"), "Pss") / 1024)
        if process.poll() is not None:
            sys.exit("bench: it ended before it was measured")
        process.terminate()


if __name__ == "__main__":
    main(sys.argv[1:])
