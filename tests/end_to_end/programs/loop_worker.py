"""The ways in which people write a loop, and what they do around it. loop_worker.cpp has twins.

Each draws a "split" in its set-up, which stands for a split of the data, and a "draw" at each step.
"""

import random
import time
from pathlib import Path

import tune

STEPS = 8


class Walk:
    def __init__(self):
        self.position, self.stride = 0, 1

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)

    def step(self, trial, split, generator=random):
        draw = generator.randrange(1 << 30)
        self.position += self.stride * (draw % 100)
        return {"score": self.position * trial.config.get("x", 1), "split": split, "draw": draw}


def split_before_track(trial):
    walk, split = Walk(), random.random()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def split_after_track(trial):
    walk = Walk()
    trial.track(walk=walk)
    split = random.random()
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def reads_once(trial):
    walk = Walk()
    trial.track(walk=walk)
    split = random.random()
    for _ in range(trial.iteration, STEPS):
        trial.report(walk.step(trial, split))


def never_reads(trial):
    walk, split = Walk(), random.random()
    trial.track(walk=walk)
    while True:
        trial.report(walk.step(trial, split))


def reads_after_its_draws(trial):
    walk, split = Walk(), random.random()
    trial.track(walk=walk)
    while True:
        metrics = walk.step(trial, split)
        trial.report({**metrics, "epoch": trial.iteration})


def split_between_tracks(trial):
    walk = Walk()
    trial.track(first=Walk())
    split = random.random()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def split_by_the_seed(trial):
    walk = Walk()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, trial.seed))


def logs_before_its_split(trial):
    walk = Walk()
    trial.track(walk=walk)
    print("starting at", trial.iteration)
    split = random.random()
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def notes_its_start_before_its_split(trial):
    walk = Walk()
    trial.track(walk=walk)
    start = trial.iteration
    split = random.random()
    for _ in range(start, STEPS):
        trial.report(walk.step(trial, split))


def splits_after_track_and_never_reads(trial):
    walk = Walk()
    trial.track(walk=walk)
    for _ in range(2):
        split = random.random()
    while True:
        trial.report(walk.step(trial, split))


def run_epochs(start, on_epoch):
    split = random.random()
    for _ in range(start, STEPS):
        on_epoch(split)


def loops_in_a_library(trial):
    walk = Walk()
    trial.track(walk=walk)
    run_epochs(trial.iteration, lambda split: trial.report(walk.step(trial, split)))


def saves_the_iteration(trial):
    walk, split = Walk(), random.random()
    trial.track(lambda folder: (folder / "epoch").write_text(str(trial.iteration)), id, walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def split_by_an_unseeded_numpy_generator(trial):
    import numpy as np

    walk, split = Walk(), np.random.default_rng().random()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report({**walk.step(trial, split), "own": np.random.default_rng().random()})


def returns_its_last(trial):
    walk = Walk()
    trial.track(walk=walk)
    for _ in range(trial.iteration, STEPS):
        metrics = walk.step(trial, 0)
        trial.report(metrics)
        print("reported", metrics)
    return metrics


def returns_its_best(trial):
    trial.track(walk=Walk())
    best = 0
    for score in trial.config["curve"][trial.iteration :]:
        best = max(best, score)
        trial.report({"score": score})
    return {"score": best}


def changes_after_some_reports(trial):
    walk = Walk()
    trial.track(walk=walk)
    for epoch in range(trial.iteration, STEPS):
        trial.report(walk.step(trial, 0))
        if epoch == 3:
            walk.stride += 1


def split_by_a_tracked_generator(trial):
    walk, own = Walk(), random.Random(trial.seed)
    trial.track(walk=walk, own=own)
    split = own.random()
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split, own))


class Stepper(tune.Trainable):
    def setup(self, config):
        self.walk = Walk()
        self.trial.track(walk=self.walk)
        self.split = random.random()

    def step(self):
        return self.walk.step(self.trial, self.split)


stepper = Stepper


def split_by_the_id(trial):
    walk = Walk()
    random.seed(trial.id)
    split = random.random()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, split))


def changes_after_report(trial):
    walk = Walk()
    trial.track(walk=walk)
    while trial.iteration < STEPS:
        trial.report(walk.step(trial, 0))
        walk.stride += 1


def finishes(trial):
    """Trains for "steps", saves its model, and returns its "summary"."""
    config, walk = trial.config, Walk()
    trial.track(walk=walk)
    while trial.iteration < config.get("steps", 4):
        with (trial.dir / "steps").open("a") as log:
            print(trial.iteration + 1, file=log)
        trial.report(walk.step(trial, 0))
    (trial.dir / "finishing").touch()
    while config.get("waits") and not Path("go").exists():
        time.sleep(0.005)
    if config.get("fails"):
        raise RuntimeError("no room for the model")
    (trial.dir / "model").write_text(str(walk.position))
    walk.position = config.get("rewinds_to", walk.position)
    return config.get("summary", {"test": 1})


def loads_slowly(trial):
    trial.cached("data", lambda: time.sleep(1))
    trial.report({"score": 1})


def brings(trial):
    position, as_file = 0, trial.config.get("as_file")
    if trial.checkpoint:
        position = int(
            (trial.checkpoint if as_file else trial.checkpoint / "walk").read_text()[:-2]
        )
    split, folder = random.random(), trial.dir / trial.config.get("folder", "own")
    folder.mkdir(parents=True, exist_ok=True)
    for step in range(trial.iteration + 1, 9):
        position += (drawn := random.randrange(100))
        metrics = {"score": position * trial.config.get("x", 1), "split": split, "draw": drawn}
        if step % trial.config.get("every", 1) or trial.rank > 0:
            trial.report(metrics)
            continue
        (folder / "walk").write_text(f"{position} 1")
        trial.report(metrics, checkpoint=folder / "walk" if as_file else folder)
        (folder / "walk").write_text("spoilt")
        time.sleep("folder" in trial.config)
