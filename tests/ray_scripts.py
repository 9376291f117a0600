"""Runs scripts that were written for Ray Tune."""

import sys
import textwrap

HEAD = """\
import json, os, sys, tempfile, time
import pytest
import ray
from ray import tune


def saved(state):
    folder = tempfile.mkdtemp(dir=os.environ["HOME"])
    with open(f"{folder}/state.json", "w") as file:
        json.dump(state, file)
    return tune.Checkpoint.from_directory(folder)


def loaded(checkpoint, default=None):
    return json.load(open(f"{checkpoint.path}/state.json")) if checkpoint else default


def tuner(trainable, space=None, run=None, **settings):
    settings = {"metric": "score", "mode": "max", **settings}
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(**settings),
        run_config=tune.RunConfig(name="mine", **(run or {})),
    )


def fit(*arguments, **settings):
    return tuner(*arguments, **settings).fit()

"""


def start_file(lab, file, *arguments, python=sys.executable):
    lab.environment["HOME"] = str(lab.folder)
    lab.let_python_import_tune()
    return lab.spawn(python, "-m", "tune.ray", file, *arguments)


def start_script(lab, *sources):
    """`lab.dir` becomes the first run of the script's `fit`."""
    (lab.folder / "sweep.py").write_text(HEAD + "\n".join(map(textwrap.dedent, sources)))
    lab.dir = lab.folder / "ray_results/mine/tune_1"
    return start_file(lab, "sweep.py")


def run_script(lab, *sources, status=0):
    return lab.finish(start_script(lab, *sources), status)
