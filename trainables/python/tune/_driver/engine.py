"""Starts the `tune` program, and waits for it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tune._driver.error import Error
from tune._driver.installation import find_program
from tune._driver.progress import Progress

if TYPE_CHECKING:
    from tune._driver.link import Link


def ask(*arguments: str | os.PathLike[str], shows_warnings: bool = False) -> bytes:
    """Runs a command that trains nothing, and returns what it prints."""
    command = [find_program(), *arguments]
    finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if finished.returncode != 0:
        raise Error(finished.stderr.decode(errors="replace").removeprefix("tune: ").strip())
    if shows_warnings:
        print(finished.stderr.decode(errors="replace"), end="", file=sys.stderr)
    return finished.stdout


def run_options(
    cpus: float | None, gpus: Iterable[int | str] | None, quiet: bool
) -> dict[str, Any]:
    """Their part of a request for `drive`."""
    if gpus is not None and not isinstance(gpus, Iterable):
        raise Error(
            f"gpus: expected a list of ids, such as [0, 1], not {gpus!r}. To give each trial a "
            'GPU, set resources_per_trial={"gpu": 1}.'
        )
    if gpus is not None:
        gpus = gpus.split(",") if isinstance(gpus, str) else list(map(str, gpus))
    return {"cpus": None if cpus is None else float(cpus), "gpus": gpus, "quiet": bool(quiet)}


def drive(request: dict[str, Any], link: Link | None = None) -> str:
    """Runs an experiment through `tune drive`. tools/programs/cli/drive.cpp is the other side.

    It returns why the run failed, or "", and raises an Error if the run could not begin. However
    this ends, the engine has saved its trials and is gone.
    """
    progress = Progress()
    request = {**request, "pid": os.getpid(), "is_notebook": progress.is_notebook}
    request["pipes"] = link and list(link.pipes)
    sys.stdout.flush()
    with subprocess.Popen(
        [find_program(), "drive"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=sys.stderr if progress.is_terminal else subprocess.PIPE,
        pass_fds=request["pipes"] or (),
    ) as engine:
        text = json.dumps(request, ensure_ascii=False)
        answer = _converse(engine, text.encode(errors="surrogateescape"), progress, link)
    if link is not None and link.error is not None:
        raise link.error
    if (status := engine.returncode) != 0:
        cause = f"signal {-status}" if status < 0 else f"status {status}"
        raise Error(f"the engine ended with {cause}. The run can be resumed.")
    outcome = json.loads(answer)
    if "refusal" in outcome:
        raise Error(outcome["refusal"])
    return str(outcome["failure"])


def _converse(
    engine: subprocess.Popen[bytes], request: bytes, progress: Progress, link: Link | None
) -> bytes:
    """Sends the request, shows the progress, passes on each interrupt, and returns the answer."""
    assert engine.stdin is not None
    assert engine.stdout is not None

    def show(line: bytes) -> None:
        progress.show(line.decode(errors="replace"))

    if link is not None:
        link.begin(engine.stderr or (), show)
    interrupt = None
    while True:
        try:
            if not engine.stdin.closed:
                # The engine stops reading a config that is too large, and says so.
                with contextlib.suppress(BrokenPipeError), engine.stdin:
                    engine.stdin.write(request)
            if link is not None:
                link.serve()
            for line in engine.stderr or ():
                show(line)
            answer = engine.stdout.read()
            break
        except KeyboardInterrupt as caught:
            engine.send_signal(signal.SIGINT)
            if link is not None and interrupt is not None:
                link.abandon()
            interrupt = caught
        except BaseException:
            engine.send_signal(signal.SIGUSR1)
            if link is not None:
                link.close()
            elif engine.stderr is not None:
                engine.stderr.close()
            engine.stdout.read()
            raise
    if interrupt is not None:
        raise interrupt
    return answer
