"""No-op results through srun, and how many workers one controller keeps busy."""

from __future__ import annotations

import subprocess
from statistics import median

from tools.benchmarks.measuring import (
    BUILD,
    WORKERS,
    noop_config,
    print_table,
    run_command,
    scratch,
    seconds_to_run,
    spread,
)

STEPS = 30_000


def rate(nodes: int) -> float:
    """Over the whole command, with the same workers on this machine or on so many nodes."""
    config = {**noop_config(WORKERS, STEPS), "max_concurrent_trials": WORKERS}
    with scratch() as folder:
        command = run_command(folder, config)
        if nodes == 0:
            return WORKERS * STEPS / seconds_to_run(command)
        timed = ["bash", "-c", 'TIMEFORMAT=%R; time "$@" --quiet >/dev/null', "-", *command[:-1]]
        allocation = ["salloc", "--quiet", f"--nodes={nodes}", "--exclusive", *timed]
        ran = subprocess.run(
            [BUILD.parent / "tools/with-slurm", folder / "slurm", *allocation],
            check=True,
            capture_output=True,
            text=True,
        )
        return WORKERS * STEPS / float(ran.stderr.split()[-1])


def busy_percent(step_s: float, message_s: float) -> float:
    with scratch() as folder:
        arguments = map(str, (folder, 1000, step_s, message_s))
        return 100 * float(subprocess.check_output([BUILD / "tests/virtual_scale", *arguments]))


def run(runs: int) -> None:
    labels = ["this machine", "one node, through srun", "two nodes"]
    rates = list(zip(*([rate(nodes) for nodes in range(3)] for _ in range(runs))))
    rows = [["2 workers on", "results/s", "of the local figure"]]
    for label, each in zip(labels, rates):
        rows.append([label, spread(each), f"{median(each) / median(rates[0]):.0%}"])
    print_table(rows)

    # All that a local result takes, the workers' part and the controller's own work included.
    message_s = 1 / median(rates[0])
    print(f"\n1,000 virtual workers, with {1e6 * message_s:.0f} µs added to each message:\n")
    rows = [["seconds a step", "% of the time busy"]]
    for step_s in (1, 0.3, 0.1, 0.05, 0.02):
        rows.append([str(step_s), spread([busy_percent(step_s, message_s) for _ in range(runs)])])
    print_table(rows)
