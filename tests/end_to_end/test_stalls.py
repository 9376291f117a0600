"""No terminal or large checkpoint holds a run up, and a suspension costs it no time."""

import fcntl
import os
import pty
import signal
import subprocess
import time

import pytest
from harness import PATIENCE_S, wait_for


@pytest.mark.parametrize("make_ends", [os.pipe, pty.openpty])
def test_output_that_nobody_reads_stalls_neither_the_run_nor_a_signal(lab, make_ends):
    unread, output = make_ends()
    flags = fcntl.fcntl(output, fcntl.F_GETFL)
    fcntl.fcntl(output, fcntl.F_SETFL, flags | os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(output, b"x")
    fcntl.fcntl(output, fcntl.F_SETFL, flags)

    lab.configure("walk", {"steps": 10**9, "track": True}, num_samples=2)
    command = [str(word) for word in lab.run_command()]
    environment = {**os.environ, **lab.environment, "TERM": "xterm"}
    process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    lab.started.append(process)
    wait_for(lambda: len(lab.facts("result_reported")) > 100)
    process.terminate()
    assert process.wait(PATIENCE_S) == 130
    assert lab.trials("status") == ["PAUSED"] * 2
    os.close(unread)
    os.close(output)


def test_a_second_signal_does_not_wait_for_a_checkpoints_checksum(lab):
    source = """
        def train(trial):
            def save(folder):
                with open(folder / "model", "wb") as model:
                    model.truncate(1 << 40)  # sparse, and hours to read
            trial.track(save, lambda folder: None)
            trial.report({"score": 1})
        """
    process = lab.configure_source(source).start()

    def is_reading():
        links = subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True)
        return b"/model" in links.stdout

    wait_for(is_reading)
    process.terminate()
    wait_for(lambda: "stopping" in process.stderr.readline())
    wait_for(lambda: process.terminate() or process.poll() is not None, interval_s=0.1)
    assert lab.checkpoints() == []


def test_a_suspension_counts_neither_towards_a_time_out_nor_towards_the_budget(lab):
    source = """
        def train(trial):
            trial.report({"score": 0})
            while not os.path.exists("go"):
                time.sleep(0.005)
            time.sleep(0.3)
            trial.report({"score": 1})
        """
    process = lab.configure_source(source, iteration_timeout_s=4, time_budget_s=4).start()
    wait_for(lambda: lab.facts("result_reported"))
    process.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    (lab.folder / "go").touch()
    process.send_signal(signal.SIGCONT)
    lab.finish(process)
    assert lab.trials("end_reason") == ["finished"]


def test_a_log_is_capped_and_keeps_its_head_and_tail(lab):
    source = """
        def train(trial):
            print("the first line")
            for _ in range(100):
                print("x" * 1_000_000)
            print("the last line")
            trial.report({"score": 1})
        """
    lab.configure_source(source).run()
    log = lab.tune("logs", lab.dir, 0).stdout
    assert len(log) <= 64 << 20
    assert log.startswith("the first line\n")
    assert log.endswith("the last line\n")
    assert log.count("output is left out here") == 1
