"""Runs the built `tune` as a user would."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/end_to_end/programs"
# Only a test that has already failed waits this long.
PATIENCE_S = 240


def wait_for(condition, patience_s=PATIENCE_S, interval_s=0.005):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(interval_s)
    return value


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def strict_json(text):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Lab:
    """A folder with one config and one experiment directory."""

    def __init__(self, folder, build):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.build = build
        self.config = folder / "config.json"
        self.dir = folder / "experiment"
        self.environment = {
            "TUNE_TEST_MARK": uuid.uuid4().hex,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        self.started = []

    def configure(self, trainable, params=None, program="test_worker", **settings):
        if program is not None:
            trainable = {"command": [str(self.build / "tests" / program)], "name": trainable}
        config = {"trainable": trainable, "metric": "score", "mode": "max"}
        self.config.write_text(json.dumps({**config, "param_space": params or {}, **settings}))
        return self

    def configure_python(self, name, params=None, file="python_worker.py", **settings):
        trainable = {"python": f"{PROGRAMS / file}:{name}", "interpreter": sys.executable}
        return self.configure(trainable, params, None, **settings)

    def configure_source(self, source, params=None, **settings):
        """For a `train` function in a file of its own, which may use os, sys and time."""
        (self.folder / "train.py").write_text("import os, sys, time\n" + textwrap.dedent(source))
        return self.configure_python("train", params, self.folder / "train.py", **settings)

    def spawn(self, *command, **options):
        environment = {**os.environ, **self.environment}
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=options.pop("cwd", self.folder),
            env={name: value for name, value in environment.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
            **options,
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == status, f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(process.args, status, out, err)

    def tune(self, *arguments, status=0, **options):
        return self.finish(self.spawn(self.build / "bin/tune", *arguments, **options), status)

    def let_python_import_tune(self):
        others = {**os.environ, **self.environment}.get("PYTHONPATH", "")
        self.environment["PYTHONPATH"] = f"{self.build}/share/tune/python:{others}".rstrip(":")

    def python_command(self, source, *arguments, name="sweep.py"):
        """Writes a script that can import tune, and returns the command that runs it."""
        self.let_python_import_tune()
        (self.folder / name).write_text(textwrap.dedent(source))
        return [sys.executable, name, *arguments]

    def python(self, source, *arguments, status=0):
        return self.finish(self.spawn(*self.python_command(source, *arguments)), status)

    def shell(self, commands, *arguments):
        """Runs commands as they are typed, builds among them, and returns what they print."""
        own = "PATH=$0/bin:$PATH\n"
        process = self.spawn("bash", "-ec", own + commands, self.build, *arguments)
        out, err = process.communicate(timeout=8 * PATIENCE_S)
        assert process.returncode == 0, out + err
        return out

    def run_command(self, *arguments, cpus=2):
        command = [self.build / "bin/tune", "run", self.config, "--dir", self.dir]
        return [*command, *(["--cpus", cpus] if cpus else []), *arguments]

    def start(self, *arguments, cpus=2, **options):
        return self.spawn(*self.run_command(*arguments, cpus=cpus), **options)

    def run(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def resume(self, *arguments, status=0):
        return self.tune("resume", self.dir, "--cpus", 2, *arguments, status=status)

    def status(self):
        return strict_json(self.tune("status", self.dir, "--json").stdout)

    def trials(self, field=None):
        return [trial[field] if field else trial for trial in self.status()["trials"]]

    def metric(self, name):
        """Its last value in each trial."""
        return [metrics.get(name) for metrics in self.trials("metrics")]

    def results(self):
        text = self.tune("export", self.dir, "--format", "jsonl").stdout
        return [strict_json(line) for line in text.splitlines()]

    def outcome(self):
        """The results, less what depends on timing."""
        return [
            (row["trial"], row["training_iteration"], row["config"], {**row["metrics"], "pid": 0})
            for row in self.results()
        ]

    def best(self, *arguments):
        return strict_json(self.tune("best", self.dir, "--json", *arguments).stdout)

    def facts(self, kind=None):
        journal = self.dir / "journal.jsonl"
        lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
        return [fact for fact in map(json.loads, lines) if kind in (None, fact["type"])]

    def copy_experiment(self, other, lines):
        """Takes another's directory, as a kill after so many journal lines would have left it."""
        shutil.copytree(other.dir, self.dir)
        journal = self.dir / "journal.jsonl"
        journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:lines]))

    def trial_dir(self, trial):
        return self.dir / "trials" / f"{trial:05}"

    def checkpoints(self, trial=None):
        return sorted(
            self.dir.glob(f"trials/{'*' if trial is None else f'{trial:05}'}/checkpoint_*")
        )

    def files(self):
        return {path: path.read_bytes() for path in self.dir.rglob("*") if path.is_file()}

    def processes(self):
        """Those alive that descend from this lab's commands."""
        mark = self.environment["TUNE_TEST_MARK"].encode()
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def expect_no_processes(self):
        wait_for(lambda: not self.processes(), patience_s=5)

    def close(self):
        for process in self.started:
            if process.returncode is None:
                process.kill()
                process.communicate()
        self.expect_no_processes()


def expect_clean_worker(lab, *libraries):
    """Three trials in a process each change what shared_state.py lists, and find none of it."""
    params = {"libraries": list(libraries)}
    lab.configure_python("look_and_change", params, "shared_state.py", num_samples=3).run(cpus=1)
    logs = [file.read_text() for file in lab.dir.glob("trials/*/output.log")]
    assert len(set(lab.metric("pid"))) == 1, logs
    assert lab.metric("unchanged") == [[]] * 3
    assert lab.metric("found") == lab.metric("found")[:1] * 3
