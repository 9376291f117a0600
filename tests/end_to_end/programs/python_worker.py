"""Python twins of the trainables in test_worker.cpp, as far as the tests use them."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import tune

loads = 0


def maybe_fault(trial, place):
    config = trial.config
    if "fault" not in config or config.get("fault_at", "setup") != place:
        return
    print("last words", end="")
    if config["fault"] == "segv":
        signal.raise_signal(signal.SIGSEGV)
    if config["fault"] == "sys_exit":
        sys.exit(3)
    raise RuntimeError(config["fault"])


def walk(trial):
    config = trial.config
    maybe_fault(trial, "setup")
    position = 0

    def save(folder):
        random.random()
        (folder / "position").write_text(str(position))
        maybe_fault(trial, "save")

    def load(folder):
        nonlocal position
        position = int((folder / "position").read_text())

    if config.get("track"):
        trial.track(save, load)
    curve = config.get("curve")
    while trial.iteration < config.get("steps", len(curve) if curve else 1_000_000):
        maybe_fault(trial, trial.iteration + 1)
        time.sleep(config.get("step_s", 0))
        position += random.randrange(100)
        score = float(curve[trial.iteration]) if curve else config.get("x", 0) + position / 1000
        trial.report({"score": score, "position": position, "pid": os.getpid()})


def look_around(trial):
    def make():
        global loads
        loads += 1
        return random.random()

    data = trial.cached("data", make)
    print("out", trial.id)
    print("err", trial.id, file=sys.stderr)
    print("no newline", trial.id, end="")
    text = Path("input.txt").read_text() if Path("input.txt").exists() else ""
    (trial.dir / "mine.txt").write_text(f"{text} {trial.id}")
    os.chdir("/")
    trial.report(
        {
            "score": 0,
            "pid": os.getpid(),
            "seed": trial.seed,
            "rand": random.random(),
            "data": data,
            "loads": loads,
            "device": trial.device,
        }
    )


def misbehave(trial):
    how = trial.config["how"]
    if how == "huge_result":
        trial.report({"score": 0, "blob": "x" * (1 << 20)})
    while True:
        try:
            trial.report({"score": 0, "pid": os.getpid()})
        except Exception:
            if how != "catch_std":
                raise
        except BaseException:
            if how != "swallow_stop":
                raise
        if how == "track_late":
            trial.track(print, print)


class Counter(tune.Trainable):
    objects = 0

    def setup(self, config):
        Counter.objects += 1
        self.count = 0

    def step(self):
        self.count += 1
        return {"score": self.count, "objects": Counter.objects, "rand": random.random()}

    def cleanup(self):
        with open("cleanups", "a") as file:
            print(self.trial.id, file=file)


class FullCounter(Counter):
    def reset_config(self, config):
        if config["accept"]:
            self.count = 0
        else:
            random.random()
        return config["accept"]

    def save_checkpoint(self, folder):
        (folder / "count").write_text(str(self.count))

    def load_checkpoint(self, folder):
        self.count = int((folder / "count").read_text())


counter, full_counter = Counter, FullCounter
