"""What every worker must do, over its socket alone. One in a new language gets a line in COMMANDS,
and twins of the trainables in programs/python_worker.py."""

import json
import shutil
import signal
import socket
import sys

import pytest
from harness import PATIENCE_S, PROGRAMS, strict_json


def python_command(interpreter):
    return lambda build, name: [
        interpreter,
        "-u",
        build / "share/tune/python/serve.py",
        f"{PROGRAMS}/python_worker.py:{name}",
    ]


def oldest_python():
    """The one that tools/test installs."""
    return shutil.which("python", path=PROGRAMS.parents[2] / "build/oldest-python/bin")


COMMANDS = {
    "cpp": lambda build, name: [build / "tests/test_worker"],
    "python": python_command(sys.executable),
    "python3.9": python_command(oldest_python()),
}


class Worker:
    def __init__(self, lab, command, name):
        self.lab, self.name, self.attempt = lab, name, {"trial": -1, "attempt": 3}
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(PATIENCE_S)
        lab.environment["TUNE_FD"] = str(theirs.fileno())
        with theirs:
            self.process = lab.spawn(*command, pass_fds=[theirs.fileno()])
        self.lines = self.socket.makefile("rb")
        self.hello = strict_json(self.lines.readline())

    def send(self, kind, **fields):
        order = {"type": kind, **self.attempt, "from_the_future": 1, **fields}
        self.socket.sendall(json.dumps(order).encode() + b"\n")

    def expect(self, kind):
        message = strict_json(self.lines.readline())
        assert message["type"] == kind, message
        assert {key: message[key] for key in self.attempt} == self.attempt
        return message.get("metrics", message)

    def start(self, config=(), seed=7, reason="fresh", iteration=0, **fields):
        self.attempt["trial"] += 1
        folder = self.lab.folder / f"trial{self.attempt['trial']}"
        fields |= {"trainable": self.name, "config": dict(config), "dir": str(folder)}
        self.send("start", seed=seed, reason=reason, iteration=iteration, device="cpu", **fields)

    def step(self):
        self.send("proceed")
        return self.expect("report")

    def save(self):
        folder = self.lab.folder / "new folder" / f"checkpoint{self.attempt['trial']}"
        self.send("save", dir=str(folder))
        self.expect("saved")
        return str(folder)

    def halt(self):
        self.send("halt")
        finished = self.expect("finished")
        assert not finished.get("error")
        assert not finished.get("spoilt")
        return finished

    def hang_up(self, status=0):
        self.lines.close()
        self.socket.close()
        return self.lab.finish(self.process, status)


@pytest.fixture(params=COMMANDS)
def launch(request, lab):
    if request.param == "python3.9" and not oldest_python():
        pytest.skip("tools/test has not installed Python 3.9")
    return lambda name: Worker(lab, COMMANDS[request.param](lab.build, name), name)


def test_it_greets_and_exits_when_the_socket_ends(launch):
    worker = launch("walk")
    assert (worker.hello["type"], worker.hello["protocol"]) == ("hello", 1)
    assert "walk" in worker.hello["trainables"]
    worker.hang_up()


def test_it_exits_when_the_socket_ends_in_the_middle_of_a_trial(launch):
    worker = launch("walk")
    worker.start()
    worker.expect("report")
    worker.hang_up(1)


def test_a_trial_that_returns_finishes_and_numbers_that_are_not_finite_are_strings(launch):
    worker = launch("walk")
    worker.start({"curve": ["NaN", "Infinity", "-Infinity"]})
    scores = [worker.expect("report")["score"], worker.step()["score"], worker.step()["score"]]
    assert scores == ["NaN", "Infinity", "-Infinity"]
    worker.send("proceed")
    assert worker.expect("finished")["host_bytes"] > 0


def test_a_reused_worker_equals_a_fresh_one_and_keeps_what_is_cached(launch, lab):
    (lab.folder / "input.txt").write_text("read")
    worker = launch("look_around")
    seen = []
    for seed in (1, 2, 1):
        worker.start(seed=seed)
        seen.append({**worker.expect("report"), "began": 0, "ended": 0})
        worker.halt()
    assert seen[0] == seen[2]
    assert seen[0]["rand"] != seen[1]["rand"]
    assert (seen[1]["data"], seen[1]["loads"], seen[1]["seed"]) == (seen[0]["data"], 1, 2)
    assert (lab.folder / "trial2/mine.txt").read_text() == "read 2"
    worker.process.kill()
    assert worker.hang_up(-signal.SIGKILL).stdout.endswith("no newline 2")


def test_each_reason_restores_what_it_should(launch):
    def go_on(worker, **fields):
        worker.start({"track": True}, **fields)
        worker.expect("tracking")
        positions = [worker.expect("report")["position"]] + [
            worker.step()["position"] for _ in range(3)
        ]
        worker.halt()
        return positions

    first = launch("walk")
    whole = go_on(first)
    first.start({"track": True})
    first.expect("tracking")
    first.expect("report")
    checkpoint = first.save()
    assert first.step()["position"] == whole[1]

    second = launch("walk")
    assert go_on(second, reason="resumed", iteration=1, checkpoint=checkpoint)[:3] == whole[1:]
    for reason in ("cloned", "restored"):
        assert go_on(second, reason=reason, checkpoint=checkpoint) == [
            whole[0] + each for each in whole
        ]


def test_a_tracking_trial_that_returns_can_be_saved_once_more(launch):
    worker = launch("walk")
    worker.start({"track": True, "steps": 1})
    worker.expect("tracking")
    worker.expect("report")
    worker.send("proceed")
    worker.expect("closing")
    checkpoint = worker.save()
    worker.send("proceed")
    worker.expect("finished")
    worker.start({"track": True, "steps": 1}, reason="resumed", iteration=1, checkpoint=checkpoint)
    worker.expect("tracking")
    assert not worker.expect("finished").get("error")


def test_an_order_for_another_attempt_is_ignored(launch):
    worker = launch("walk")
    worker.start()
    worker.expect("report")
    worker.send("halt", attempt=2)
    worker.send("halt", trial=9)
    assert worker.step()["position"] >= 0


@pytest.mark.parametrize("place", ["setup", 1, "save"])
def test_an_error_finishes_the_attempt_and_the_worker_takes_another(launch, lab, place):
    worker = launch("walk")
    worker.start({"fault": "it broke", "fault_at": place, "track": place == "save"})
    if place == "save":
        worker.expect("tracking")
        worker.expect("report")
        worker.send("save", dir=str(lab.folder / "checkpoint"))
    assert "it broke" in worker.expect("finished")["error"].splitlines()[0]
    worker.start()
    worker.expect("report")
    worker.halt()


def test_a_checkpoint_that_is_not_restored_is_an_error(launch, lab):
    worker = launch("walk")
    worker.start(reason="restored", checkpoint=str(lab.folder))
    assert "without restoring it" in worker.expect("finished")["error"]


def test_misuse_is_an_error_that_names_it(launch):
    worker = launch("misbehave")
    worker.start({"how": "huge_result"})
    assert "the limit is 1 MiB" in worker.expect("finished")["error"]
    worker.start({"how": "track_late"})
    worker.expect("report")
    worker.send("proceed")
    assert "before the first report" in worker.expect("finished")["error"]


def test_an_ordinary_handler_lets_the_stop_pass_and_one_that_swallows_it_spoils_the_worker(launch):
    worker = launch("misbehave")
    worker.start({"how": "catch_std"})
    worker.expect("report")
    worker.halt()
    worker.start({"how": "swallow_stop"})
    worker.expect("report")
    worker.send("halt")
    finished = worker.expect("finished")
    assert finished["spoilt"]
    assert not finished.get("error")
    worker.hang_up()


@pytest.mark.parametrize(
    ("accept", "objects", "cleanups"), [(True, 1, ["1"]), (False, 2, ["0", "1"])]
)
def test_a_class_is_reset_or_built_anew_and_then_restored(launch, lab, accept, objects, cleanups):
    worker = launch("full_counter")
    worker.start({"accept": accept})
    worker.expect("tracking")
    first = worker.expect("report")
    worker.step()
    checkpoint = worker.save()
    worker.halt()
    worker.start({"accept": accept}, reason="cloned", iteration=5, checkpoint=checkpoint)
    worker.expect("tracking")
    second = worker.expect("report")
    assert (second["score"], second["objects"], second["rand"]) == (3, objects, first["rand"])
    worker.halt()
    worker.hang_up()
    assert (lab.folder / "cleanups").read_text().split() == cleanups
