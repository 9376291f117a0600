"""Writes format_1_runs.tar.xz: a run under each scheduler, killed half way.

Usage: make_format_1_runs.py TUNE, where TUNE is the command as built from commit 906443f.
Each config relies on some default or reading that has changed since.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

TRAIN = """
import os, random, time


def train(trial):
    config, state = trial.config, {"loss": 100.0}
    trial.track(
        lambda folder: (folder / "loss").write_text(repr(state["loss"])),
        lambda folder: state.update(loss=float((folder / "loss").read_text())),
    )
    while True:
        if os.path.exists("hang") and trial.id == 3 and trial.iteration == config["hang_at"]:
            open("hanging", "w").close()
            time.sleep(600)
        state["loss"] -= config["lr"] + config["noise"] * random.random()
        trial.report({"loss": state["loss"], "read_as": repr([config["one"], config["two"]])})
"""
SPACE = {
    "lr": {"uniform": [0.1, 1]},
    "noise": 0.1,
    "one": 1.0,
    "two": {"choice": [2, 2.5]},
    "hang_at": 3,
}
TWELVE = {"training_iteration": 12}
# Its clones draw other numbers now, so a population has no noise.
POPULATION = {"stop": TWELVE, "param_space": {**SPACE, "noise": 0, "count": 8, "hang_at": 7}}
SYNCHRONOUS = {"perturbation_interval": 2, "synch": True}
CONFIGS = {
    "fifo": {"stop": {**TWELVE, "loss": 1000}, "checkpoint": {"keep_best": 2, "frequency": 2}},
    "asha": {"scheduler": {"type": "asha", "grace_period": 5}},
    "promotion": {
        "scheduler": {"type": "asha", "promotion": True, "max_t": 16, "grace_period": 4},
        "num_samples": 8,
    },
    "median": {"scheduler": {"type": "median", "grace_period": 5, "max_t": 12}},
    "pbt": {
        **POPULATION,
        "scheduler": {"type": "pbt", "hyperparam_mutations": {"lr": [0.1, 0.5, 1]}, **SYNCHRONOUS},
    },
    "pb2": {
        **POPULATION,
        "scheduler": {
            "type": "pb2",
            "hyperparam_bounds": {"lr": [0.1, 1], "count": [4, 16]},
            **SYNCHRONOUS,
        },
    },
}


def write_run(tune, project, name):
    def command(*words):
        return subprocess.check_output([tune, *words], cwd=project)

    config = {"trainable": {"python": "train.py:train"}, "metric": "loss", "mode": "min"}
    config |= {"param_space": SPACE, "num_samples": 6, "tensorboard": False, **CONFIGS[name]}
    (project / f"{name}.json").write_text(json.dumps(config))
    run = ["run", f"{name}.json", "--cpus", "1", "--quiet"]
    with tempfile.TemporaryDirectory() as whole:
        command(*run, "--dir", whole)
        (project / f"{name}.whole.jsonl").write_bytes(command("export", whole, "--format", "jsonl"))

    (project / "hang").touch()
    process = subprocess.Popen([tune, *run], cwd=project)
    while not (project / "hanging").exists():
        time.sleep(0.01)
    process.kill()
    process.wait()
    for flag in ("hang", "hanging"):
        (project / flag).unlink()
    directory = f"tune_results/{name}"
    (project / f"{name}.half.jsonl").write_bytes(command("export", directory, "--format", "jsonl"))
    (project / f"{name}.half.json").write_bytes(command("status", directory, "--json"))


def main(tune):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        (project / "train.py").write_text(TRAIN)
        for name in CONFIGS:
            write_run(tune, project, name)
        with tarfile.open(Path(__file__).with_name("format_1_runs.tar.xz"), "w:xz") as archive:
            archive.add(project, "project", filter=lambda it: None if "pycache" in it.name else it)


if __name__ == "__main__":
    main(sys.argv[1])
