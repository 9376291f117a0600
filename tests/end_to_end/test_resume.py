"""Resuming and extending an experiment, and what is refused."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import lines_of, wait_for

EVERY_FIFTH = {"frequency": 5, "keep_best": 0}


def start_until_step(lab, step, trials=1):
    """Returns once that many trials are in that step, which they do not leave until `go` exists."""
    process = lab.start()
    for trial in range(trials):
        wait_for(lambda trial=trial: str(step) in lines_of(lab.trial_dir(trial) / "steps"))
    return process


def kill(lab, process):
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    lab.expect_no_processes()
    (lab.folder / "go").touch()


def walk(lab, wait_at=0, track=True, **settings):
    """It is halted right at its limit, as a class is."""
    params = {"track": track, "log_steps": True, "wait_at": wait_at, "endless": True}
    return lab.configure("walk", params, **{"stop": {"training_iteration": 12}, **settings})


def steps_run(lab, trial=0):
    return [int(step) for step in lines_of(lab.trial_dir(trial) / "steps")]


def iterations(lab):
    return [row["training_iteration"] for row in lab.results()]


@pytest.mark.parametrize(("track", "back_to"), [(True, 5), (False, 0)])
def test_killed_at_8_a_trial_goes_on_from_its_checkpoint_and_shows_each_step_once(
    new_lab, track, back_to
):
    lab, undisturbed = (walk(new_lab(), 9, track, checkpoint=EVERY_FIFTH) for _ in range(2))
    kill(lab, start_until_step(lab, 9))
    assert iterations(lab) == list(range(1, 9))
    lab.run()
    assert steps_run(lab) == [*range(1, 10), *range(back_to + 1, 13)]
    assert iterations(lab) == list(range(1, 13))
    (undisturbed.folder / "go").touch()
    undisturbed.run()
    assert lab.outcome() == undisturbed.outcome()


def test_a_run_killed_before_its_first_result_resumes(lab):
    kill(lab, start_until_step(walk(lab, 1), 1))
    lab.resume()
    assert iterations(lab) == list(range(1, 13))


def test_a_moved_directory_resumes_and_the_old_path_is_not_made_again(lab):
    kill(lab, start_until_step(walk(lab, 9, checkpoint=EVERY_FIFTH), 9))
    old, lab.dir = lab.dir, lab.dir.rename(lab.folder / "a new name")
    lab.resume()
    assert steps_run(lab)[9:] == list(range(6, 13))
    assert lab.trials("checkpoint")[0].startswith(str(lab.dir))
    assert not old.exists()


def test_a_project_moved_with_its_results_finds_its_program(new_lab):
    old, lab = new_lab(), new_lab()
    (old.folder / "worker").symlink_to(old.build / "tests/test_worker")
    old.configure({"command": ["./worker"], "name": "walk"}, {"steps": 1}, program=None).run()
    old.folder.rename(lab.folder)
    lab.resume("--set", "num_samples=2")
    assert lab.trials("status") == ["TERMINATED"] * 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_each_trial_at_its_next_report_and_prints_how_to_resume(lab, stop):
    lab.dir = lab.folder / "it's here"
    walk(lab, 8, num_samples=3, checkpoint=EVERY_FIFTH)
    process = start_until_step(lab, 8, trials=2)
    assert lab.status()["live"]
    os.killpg(process.pid, stop)
    while "up to 30 s" not in (line := process.stderr.readline()):
        assert line
    (lab.folder / "go").touch()
    advice = lab.finish(process, 130).stderr.splitlines()[-1]
    assert not lab.status()["live"]
    assert lab.trials("status") == ["PAUSED"] * 2

    lab.finish(lab.spawn(*shlex.split(advice.split(": ", 1)[1])))
    assert [steps_run(lab, trial) for trial in range(3)] == [list(range(1, 13))] * 3


@pytest.mark.parametrize("how", ["second_signal", "grace", "kill", "kill_group", "kill_by_name"])
def test_however_a_run_ends_nothing_outlives_it_and_resuming_costs_no_retry(lab, how):
    params = {"track": True, "steps": 3, "fault": "hang", "fault_at": 2, "fault_times": 1}
    lab.configure("walk", params, shutdown_grace_s=0.2 if how == "grace" else 1000)
    process = lab.start()
    wait_for(lambda: lab.facts("result_reported"))
    wait_for(lambda: len(lines_of(lab.folder / "descendants")) == 2)
    if how == "kill_by_name":
        named = [
            pid
            for pid in lab.processes()
            if "tune\0run" in Path(f"/proc/{pid}/cmdline").read_text()
        ]
        for pid in named:
            os.kill(pid, signal.SIGKILL)
    elif how.startswith("kill"):
        (os.killpg if how == "kill_group" else os.kill)(process.pid, signal.SIGKILL)
    else:
        process.terminate()
    if how == "second_signal":
        while "interrupt again" not in (line := process.stderr.readline()):
            assert line
        # Two signals in the same instant count as one.
        wait_for(lambda: process.terminate() or process.poll() is not None, interval_s=0.1)
    lab.finish(process, -signal.SIGKILL if how.startswith("kill") else 130)
    lab.expect_no_processes()
    assert "not live" in lab.tune("status", lab.dir).stdout
    assert lab.trials("status") == ["PAUSED"]

    (lab.folder / "go").touch()
    lab.resume()
    assert lab.facts("attempt_failed") == []
    assert iterations(lab) == [1, 2, 3]


def test_a_term_to_every_process_still_saves_each_trial(lab):
    process = start_until_step(walk(lab, 8, checkpoint=EVERY_FIFTH), 8)
    os.kill(lab.facts("trial_started")[0]["pid"], signal.SIGTERM)
    process.terminate()
    while "stopping" not in (line := process.stderr.readline()):
        assert line
    (lab.folder / "go").touch()
    lab.finish(process, 130)
    lab.resume()
    assert steps_run(lab) == list(range(1, 13))


def test_a_term_to_one_worker_fails_its_attempt(lab):
    process = lab.configure("walk", {"step_s": 0.01}).start()
    wait_for(lambda: lab.facts("result_reported"))
    os.kill(lab.facts("trial_started")[0]["pid"], signal.SIGTERM)
    assert "signal 15" in lab.finish(process, 1).stderr


def test_a_raised_stop_and_num_samples_extend_a_run_and_leave_old_checkpoints_alone(lab):
    walk(lab, checkpoint={"num_to_keep": 9, "keep_best": 0}).run()
    before = {path: content for path, content in lab.files().items() if "checkpoint_" in str(path)}
    raised = ["--set", "stop.training_iteration=15", "--set", "num_samples=2"]
    finished = lab.resume(*raised, "--set", "resources_per_trial.cpu=2")
    assert "stop.training_iteration: 12 -> 15" in finished.stderr
    assert [steps_run(lab, trial) for trial in range(2)] == [list(range(1, 16))] * 2
    assert before
    assert before.items() <= lab.files().items()

    extended = lab.files()
    lab.resume()
    assert lab.files() == extended


def test_a_raised_stop_does_not_revive_what_the_scheduler_would_stop(lab):
    asha = {"type": "asha", "max_t": 4, "reduction_factor": 2}
    params = {"track": True, "curve": {"grid_search": [[5] * 9, [1] * 9, [5] + [1] * 8]}}
    lab.configure("walk", params, scheduler=asha, stop={"training_iteration": 2}).run(cpus=1)
    lab.resume("--set", "stop.training_iteration=9")
    assert lab.trials("training_iteration") == [4, 1, 2]


def test_a_raised_time_budget_takes_up_the_trials_that_it_ended(lab):
    params = {"track": True, "log_steps": True, "step_s": 0.05, "steps": 40}
    lab.configure("walk", params, time_budget_s=1).run()
    spent = lab.trials("training_iteration")
    assert spent[0] < 40
    lab.resume()
    assert lab.trials("training_iteration") == spent
    lab.resume("--set", "time_budget_s=1000")
    assert steps_run(lab) == list(range(1, 41))


@pytest.mark.parametrize(
    "change",
    [
        "param_space.x=1",
        "seed=1",
        "metric=position",
        "mode=min",
        "scheduler=asha",
        "trainable=noop",
    ],
)
def test_a_change_that_would_make_old_results_meaningless_is_refused(lab, change):
    walk(lab).run()
    before = lab.files()
    for refusal in (lab.resume("--set", change, status=2), lab.run("--set", change, status=2)):
        assert f"\n  {change.split('=')[0]}" in refusal.stderr
        assert " the old " in refusal.stderr
    assert lab.files() == before


@pytest.mark.parametrize("place", [2, "cleanup"])
def test_retry_errored_runs_only_the_failed_and_the_unfinished(lab, place):
    faults = {"fault": "exit", "fault_at": place, "fault_trials": [1]}
    params = {"track": True, "log_steps": True, "endless": True, **faults}
    lab.configure("walk", params, num_samples=2, stop={"training_iteration": 3})
    assert "--retry-errored" in lab.run(status=1).stderr
    (lab.folder / "mended").touch()
    lab.resume(status=1)
    lab.resume("--retry-errored", "--set", "num_samples=3")
    assert [fact["trial"] for fact in lab.facts("trial_started")].count(0) == 1
    assert iterations(lab) == [1, 2, 3] * 3
    assert lab.trials("error") == [None] * 3


def test_retrying_a_failed_clean_up_keeps_the_training(lab):
    params = {"track": True, "log_steps": True, "fault": "exit", "fault_at": "cleanup"}
    lab.configure("walk", {**params, "endless": True}, stop={"training_iteration": 3}).run(status=1)
    checkpoints = lab.checkpoints()
    lab.resume("--retry-errored")
    assert (steps_run(lab), lab.checkpoints()) == ([1, 2, 3], checkpoints)


def test_with_the_time_budget_spent_errors_stay(lab):
    params = {"step_s": 0.01, "fault": "oops", "fault_trials": [0]}
    lab.configure("walk", params, num_samples=2, time_budget_s=1).run(status=1)
    assert "time budget is spent" in lab.resume("--retry-errored", status=1).stderr
    assert lab.trials("error") == ["oops", None]


def test_trials_that_fail_again_do_not_keep_the_others_from_running(lab):
    params = {"steps": 1, "fault": "oops", "fault_trials": list(range(8))}
    lab.configure("walk", params, num_samples=10, max_concurrent_trials=1).run(status=1)
    lab.resume("--retry-errored", status=1)
    assert lab.trials("status") == ["ERROR"] * 8 + ["TERMINATED"] * 2


def test_a_directory_whose_name_is_not_utf8_is_refused(lab):
    lab.dir = lab.folder / os.fsdecode(b"caf\xe9")
    assert "not UTF-8" in walk(lab).run(status=2).stderr


def test_a_second_controller_is_refused(lab):
    process = start_until_step(walk(lab, 2), 2)
    assert "another controller" in lab.run(status=2).stderr
    (lab.folder / "go").touch()
    lab.finish(process)
    assert iterations(lab) == list(range(1, 13))


def test_a_half_made_directory_counts_as_new_and_a_strangers_is_refused(lab):
    (lab.dir / "trials").mkdir(parents=True)
    (lab.dir / "journal.jsonl").touch()
    (lab.dir / "experiment.json.tmp").write_text('{"for')
    (lab.dir / "thesis.tex").write_text("precious")
    assert 'it holds "thesis.tex"' in walk(lab).run(status=2).stderr
    (lab.dir / "thesis.tex").unlink()
    lab.run()
    assert lab.trials("status") == ["TERMINATED"]


def test_the_checkpoint_to_restore_may_go_once_no_trial_needs_it(new_lab):
    source = new_lab().configure("walk", {"steps": 2, "track": True})
    source.run()
    settings = {"restore": source.best()["checkpoint"], "stop": {"training_iteration": 2}}
    lab = new_lab().configure("walk", {"track": True}, **settings)
    lab.run()
    shutil.rmtree(source.dir)
    assert "is not a folder" in lab.resume("--set", "num_samples=2", status=2).stderr
    lab.resume("--set", "stop.training_iteration=4")
    assert lab.trials("training_iteration") == [4]


def test_the_same_config_from_another_folder_says_so(lab):
    lab.configure("walk", {"steps": 1}).run()
    assert "folder" not in lab.run().stderr.replace(str(lab.dir), "")
    (lab.folder / "other").mkdir()
    lab.config = shutil.copy(lab.config, lab.folder / "other")
    assert f"the config's folder: {lab.folder} -> {lab.folder}/other" in lab.run().stderr


def test_the_folder_above_an_experiment_leads_to_it(lab):
    lab.dir = lab.folder / "tune_results/mine"
    lab.configure("walk", {"steps": 1}).run()
    assert f"Did you mean {lab.dir}?" in lab.tune("status", lab.dir.parent, status=2).stderr
