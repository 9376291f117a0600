"""Starts the `tune` program, and waits for it."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from typing import Any

from tune._driver.error import Error
from tune._driver.installation import find_program
from tune._driver.progress import Progress


def ask(*arguments: str | os.PathLike[str]) -> bytes:
    """Runs a command that only reads, and returns what it prints."""
    command = [find_program(), *arguments]
    finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if finished.returncode != 0:
        raise Error(finished.stderr.decode(errors="replace").removeprefix("tune: ").strip())
    return finished.stdout


def drive(request: dict[str, Any]) -> str:
    """Runs an experiment through `tune drive`. tools/programs/cli/drive.cpp is the other side.

    It returns why the run failed, or "", and raises an Error if the run could not begin. However
    this ends, the engine has saved its trials and is gone.
    """
    progress = Progress()
    request = {**request, "pid": os.getpid(), "is_notebook": progress.is_notebook}
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answer:
        given.write(json.dumps(request, ensure_ascii=False).encode(errors="surrogateescape"))
        given.flush()
        sys.stdout.flush()
        with subprocess.Popen(
            [find_program(), "drive"],
            stdin=given,
            stdout=answer,
            stderr=sys.stderr if progress.is_terminal else subprocess.PIPE,
        ) as engine:
            _follow(engine, progress)
        answer.seek(0)
        if engine.returncode != 0:
            how = engine.returncode
            raise Error(
                f"the engine ended with {f'signal {-how}' if how < 0 else f'status {how}'}."
            )
        outcome = json.load(answer)
    if "refusal" in outcome:
        raise Error(outcome["refusal"])
    return str(outcome["failure"])


def _follow(engine: subprocess.Popen[bytes], progress: Progress) -> None:
    interrupt = None
    while True:
        try:
            for line in engine.stderr or ():
                progress.show(line.decode(errors="replace"))
            engine.wait()
            break
        except KeyboardInterrupt as caught:
            interrupt = caught
            engine.send_signal(signal.SIGINT)
        except BaseException:
            engine.send_signal(signal.SIGUSR1)
            engine.communicate()
            raise
    if interrupt is not None:
        raise interrupt.with_traceback(None)
