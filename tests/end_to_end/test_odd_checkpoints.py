"""What a trial does to its checkpoint or folder costs at most that trial, and loses no file."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, wait_for

# Without these capabilities root, too, is bound by a file's mode.
BOUND_BY_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
SAVING = """
    import shutil
    def train(trial):
        def save(folder):
            (folder / "step").write_text(str(trial.iteration))
            if trial.id == 1:
                {oddity}
        trial.track(save, lambda folder: [file.read_text() for file in folder.iterdir()])
        while True:
            trial.report({{"score": trial.iteration + trial.config.get("lr", 0)}})
    """
POPULATION = {
    "num_samples": 3,
    "stop": {"training_iteration": 6},
    "scheduler": {
        "type": "pbt",
        "synch": True,
        "quantile_fraction": 0,
        "hyperparam_mutations": {"lr": {"uniform": [0, 1]}},
    },
}


@pytest.mark.parametrize(
    ("oddity", "error"),
    [
        ("shutil.rmtree(folder); folder.write_text('')", "Not a directory"),
        ("shutil.rmtree(trial.dir); trial.dir.write_text('')", "saving a checkpoint failed"),
        ("(folder / '.tune-manifest.json').mkdir()", "cannot read"),
        ("raise OSError(28, os.strerror(28), '/dev/shm/scratch')", "/dev/shm/scratch"),
    ],
)
def test_a_save_that_cannot_be_a_checkpoint_fails_only_its_trial(lab, oddity, error):
    lab.configure_source(SAVING.format(oddity=oddity), **POPULATION).run(status=1)
    lab.resume(status=1)
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED"]
    assert error in lab.trials("error")[1]


def test_a_link_within_a_checkpoint_survives_its_commit(lab):
    oddity = "(folder / 'latest').symlink_to(folder / 'step')"
    lab.configure_source(SAVING.format(oddity=oddity), **POPULATION).run()
    assert (lab.checkpoints(1)[-1] / "latest").read_text() == "6"


def test_a_trial_whose_checkpoints_keep_changing_fails_and_does_not_loop(lab):
    source = """
        def train(trial):
            log = trial.dir / "log"
            trial.track(lambda folder: (folder / "log").symlink_to(log), lambda folder: None)
            try:
                while True:
                    log.write_text("training")
                    trial.report({"score": 1})
            finally:
                if trial.id == 1:
                    log.write_text("done")
        """
    lab.configure_source(source, **POPULATION).run(status=1)
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED"]
    assert "saves checkpoints that change afterwards" in lab.trials("error")[1]


def test_the_trainables_own_folders_outlive_retention_a_resume_and_a_replay(lab):
    source = """
        def train(trial):
            trial.track(lambda folder: (folder / "state").write_text("ours"), lambda folder: None)
            while trial.iteration < 4:
                # The first is a name that tune has used, and the second one that it would use next.
                for name in (f"checkpoint_{max(2 * trial.iteration - 1, 0):06}",
                             f"checkpoint_{2 * trial.iteration:06}", "replay"):
                    (trial.dir / name).mkdir(exist_ok=True)
                    (trial.dir / name / "model.pt").write_text("theirs")
                trial.report({"score": trial.iteration})
        """
    lab.configure_source(source).run()
    lab.resume()
    assert "may be the trainable's own" in lab.tune("replay", lab.dir, 0, status=2).stderr
    assert len(list(lab.trial_dir(0).glob("*/model.pt"))) == 8
    assert len(list(lab.trial_dir(0).glob("*/state"))) == 1


def test_a_dropped_checkpoint_with_read_only_folders_is_deleted(lab):
    oddity = "(folder / 'in').mkdir(); (folder / 'in/file').touch(); os.chmod(folder / 'in', 0o555)"
    source = SAVING.format(oddity=oddity)
    lab.configure_source(source, num_samples=2, stop={"training_iteration": 5})
    lab.finish(lab.spawn(*BOUND_BY_MODES, *lab.run_command("--set", "checkpoint.frequency=1")))
    assert len(list(lab.trial_dir(1).glob("*/in/file"))) == 1


@pytest.mark.unsanitized
def test_a_write_error_that_only_close_reports_commits_no_checkpoint(lab):
    library = lab.folder / "failing_close.so"
    compiler = shutil.which("cc") or Path(sys.executable).parent / "clang"
    source = ROOT / "tests/end_to_end/programs/failing_close.c"
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source], check=True)
    lab.environment["LD_PRELOAD"] = str(library)
    lab.configure("walk", {"steps": 2, "track": True}).run(status=1)
    assert "Disk quota exceeded" in lab.trials("error")[0]
    assert lab.checkpoints() == []


WAITING = """
    def train(trial):
        who = "new" if os.path.exists("waiting") else "old"
        trial.track(lambda folder: (folder / "who").write_text(who), lambda folder: None)
        trial.report({"score": 1})
        if who == "old":
            open("waiting", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.005)
            for score in range(2, 6):
                trial.report({"score": score})
    """


@pytest.mark.parametrize(
    "command",
    [
        "cp journal.jsonl copy; mv copy journal.jsonl",
        "rm journal.jsonl",
        "sed -i '$d' journal.jsonl",
        "truncate --size=-1 journal.jsonl",
        "mv $PWD $PWD.moved",
    ],
)
def test_a_run_stops_when_its_journal_is_replaced_or_edited(lab, command):
    process = lab.configure_source(WAITING).start()
    wait_for((lab.folder / "waiting").exists)
    subprocess.run(command, shell=True, cwd=lab.dir, check=True)
    assert "journal.jsonl was deleted, moved, replaced or edited" in lab.finish(process, 1).stderr


def test_a_run_whose_directory_was_deleted_leaves_the_next_one_alone(lab):
    old = lab.configure_source(WAITING, tensorboard=False).start()
    wait_for(
        lambda: (lab.folder / "waiting").exists() and (lab.trial_dir(0) / "params.json").exists()
    )
    old.send_signal(signal.SIGSTOP)
    shutil.rmtree(lab.dir)
    lab.run()
    before = lab.files()
    (lab.folder / "go").touch()
    old.send_signal(signal.SIGCONT)
    lab.finish(old, 1)
    assert lab.files() == before


def test_a_link_of_the_trainables_is_not_taken_for_a_free_name(lab):
    source = """
        def train(trial):
            (trial.dir / "checkpoint_000000").symlink_to(os.getcwd())
            (trial.dir / ".saving_mine").mkdir()
            trial.track(lambda folder: None, lambda folder: None)
            trial.report({"score": 1})
        """
    lab.configure_source(source).run()
    lab.resume()
    assert lab.best()["checkpoint"].endswith("checkpoint_000001")
    assert (lab.trial_dir(0) / ".saving_mine").exists()


def test_a_checkpoint_that_has_become_unreadable_fails_only_its_trial_and_is_kept(lab):
    lab.configure("walk", {"track": True}, num_samples=2, stop={"training_iteration": 2}).run()
    checkpoint = Path(lab.trials("checkpoint")[0])
    next(checkpoint.rglob("position")).chmod(0)
    command = lab.run_command("--set", "stop.training_iteration=3")
    lab.finish(lab.spawn(*BOUND_BY_MODES, *command), 1)
    assert lab.trials("status") == ["ERROR", "TERMINATED"]
    assert checkpoint.exists()
