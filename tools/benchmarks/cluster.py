"""No-op results through srun, and how many workers one controller keeps busy."""

from __future__ import annotations

import subprocess
from statistics import median

from tools.benchmarks.measuring import (
    BUILD,
    noop_config,
    print_table,
    run_command,
    scratch,
    seconds_to_run,
    spread,
)

RESULTS = 96_000


def rate(workers: int, is_local: bool) -> float:
    """Over the whole command, with the workers on this machine or on two nodes."""
    config = noop_config(workers, RESULTS // workers)
    config |= {"max_concurrent_trials": workers, "resources_per_trial": {"cpu": 0.25}}
    with scratch() as folder:
        command = run_command(folder, config, cpus=8)
        if is_local:
            return RESULTS / seconds_to_run(command)
        timed = ["bash", "-c", 'TIMEFORMAT=%R; time "$@" --quiet >/dev/null', "-", *command[:-1]]
        allocation = ["salloc", "--quiet", "--nodes=2", "--exclusive", *timed]
        ran = subprocess.run(
            [BUILD.parent / "tools/with-slurm", folder / "slurm", *allocation],
            check=True,
            capture_output=True,
            text=True,
        )
        return RESULTS / float(ran.stderr.split()[-1])


def busy_percent(step_s: float, message_s: float) -> float:
    with scratch() as folder:
        arguments = map(str, (folder, 1000, step_s, message_s))
        return 100 * float(subprocess.check_output([BUILD / "tests/virtual_scale", *arguments]))


def run(runs: int) -> None:
    rows = [["workers", "results/s on this machine", "through srun", "share"]]
    for workers in (32, 8, 2):
        local, remote = zip(*((rate(workers, True), rate(workers, False)) for _ in range(runs)))
        rows.append(
            [str(workers), spread(local), spread(remote), f"{median(remote) / median(local):.0%}"]
        )
    print_table(rows)

    # All that a local result takes, the workers' part and the controller's own work included.
    message_s = 1 / median(local)
    print(f"\n1,000 virtual workers, with {1e6 * message_s:.0f} µs added to each message:\n")
    rows = [["seconds a step", "% of the time busy"]]
    for step_s in (1, 0.1, 0.05, 0.02):
        rows.append([str(step_s), spread([busy_percent(step_s, message_s) for _ in range(runs)])])
    print_table(rows)
