"""Kills a run at chosen steps of its training."""

import signal

from harness import wait_for


def run_with_kills(lab, steps, **options):
    """In each run, the trainable writes "stalled" and hangs at the step that "stall_at" names."""
    for step in steps:
        (lab.folder / "stall_at").write_text(str(step))
        process = lab.start(**options)
        wait_for(
            lambda process=process: (lab.folder / "stalled").exists() or process.poll() is not None
        )
        process.kill()
        lab.finish(process, -signal.SIGKILL)
        lab.expect_no_processes()
        (lab.folder / "stalled").unlink()
    (lab.folder / "stall_at").unlink()
    lab.run(**options)
