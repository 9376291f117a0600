"""What becomes of a trial at max_t or a `stop` condition."""

import signal

import pytest
from harness import lines_of, wait_for
from loops import EACH_LANGUAGE, loop

LIMITS = {
    "stop": {"stop": {"training_iteration": 4}},
    "asha": {"scheduler": {"type": "asha", "max_t": 4, "grace_period": 4}},
    "promotion": {"scheduler": {"type": "asha", "max_t": 4, "grace_period": 4, "promotion": True}},
    "median": {"scheduler": {"type": "median", "max_t": 4, "grace_period": 4}},
    "pbt": {
        "stop": {"training_iteration": 4},
        "scheduler": {"type": "pbt", "hyperparam_mutations": {"x": [1, 2]}},
    },
}
STOP = LIMITS["stop"]


def models(lab):
    return sorted(int(file.parent.name) for file in lab.dir.glob("trials/*/model"))


@EACH_LANGUAGE
@pytest.mark.parametrize("limit", LIMITS)
def test_a_function_that_ends_at_the_limit_runs_the_code_after_its_loop(lab, language, limit):
    told = loop(lab, language, "finishes", num_samples=3, **LIMITS[limit]).run().stderr
    assert "warning" not in told
    assert models(lab) == [0, 1, 2]
    assert lab.trials("summary") == [{"test": 1}] * 3
    assert lab.trials("training_iteration") == [4] * 3
    reason = "stop_condition" if "stop" in LIMITS[limit] else "max_t"
    assert lab.trials("end_reason") == [reason] * 3
    assert None not in lab.trials("checkpoint")


@EACH_LANGUAGE
def test_once_a_trial_has_outlasted_a_limit_later_ones_are_stopped_there(lab, language):
    told = loop(lab, language, "finishes", {"steps": 9}, num_samples=3, **STOP).run(cpus=1).stderr
    assert told.count("trial 0 trained on after stop.training_iteration") == 1
    assert [lines_of(lab.trial_dir(trial) / "steps")[-1] for trial in range(3)] == ["5", "4", "4"]
    assert (len(lab.results()), models(lab)) == (3 * 4, [])


@EACH_LANGUAGE
def test_the_dropped_step_is_not_in_the_checkpoint_that_a_raised_stop_goes_on_from(
    new_lab, language
):
    whole = loop(new_lab(), language, "finishes", {"steps": 9})
    halved = loop(new_lab(), language, "finishes", {"steps": 9}, **STOP)
    whole.run()
    halved.run()
    halved.resume("--set", "stop.training_iteration=9")
    assert halved.outcome() == whole.outcome()
    assert models(halved) == [0]


@EACH_LANGUAGE
def test_pruning_and_patience_end_a_trial_at_once(new_lab, language):
    params = {"x": {"grid_search": [1, -1]}}
    for settings in ({"scheduler": {"type": "asha", "max_t": 4}}, {"patience": 1}):
        lab = loop(new_lab(), language, "finishes", params, **settings)
        lab.run(cpus=1)
        assert models(lab) == [0]
        assert len(lines_of(lab.trial_dir(1) / "steps")) == lab.trials("training_iteration")[1] < 4


@EACH_LANGUAGE
def test_an_error_past_the_limit_is_shown_and_fails_nothing(lab, language):
    told = loop(lab, language, "finishes", {"fails": True}, **STOP).run().stderr
    assert "no room for the model" in told
    (trial,) = lab.trials()
    assert (trial["status"], trial["error"]) == ("TERMINATED", None)
    assert "no room for the model" in trial["error_after_limit"]
    assert "reached the limit, but then failed" in lab.tune("status", lab.dir).stdout
    assert lab.best()["checkpoint"] == trial["checkpoint"] is not None


@EACH_LANGUAGE
def test_a_run_killed_while_a_trial_finishes_lets_it_finish_without_training_again(lab, language):
    process = loop(lab, language, "finishes", {"waits": True}, **STOP).start()
    wait_for((lab.trial_dir(0) / "finishing").exists)
    assert "finishing" in lab.tune("status", lab.dir).stdout
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    lab.expect_no_processes()
    (lab.folder / "go").touch()
    lab.run()
    assert lines_of(lab.trial_dir(0) / "steps") == ["1", "2", "3", "4"]
    assert float((lab.trial_dir(0) / "model").read_text()) == lab.metric("score")[0]
    assert lab.trials("summary") == [{"test": 1}]


def test_a_trial_that_is_restored_at_its_limit_and_trains_on_costs_no_other_its_end(lab):
    (lab.folder / "train.py").write_text(
        "import os, time\n"
        "def train(trial):\n"
        "    trial.track(id, id)\n"
        "    while True:\n"
        "        trial.report({'score': 1})\n"
        "        if trial.iteration >= 4: break\n"
        "    (trial.dir / 'finishing').touch()\n"
        "    while not os.path.exists('go'): time.sleep(0.005)\n"
        "    (trial.dir / 'model').touch()\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None, num_samples=2, **STOP)
    process = lab.start(cpus=1)
    wait_for((lab.trial_dir(0) / "finishing").exists)
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    lab.expect_no_processes()
    (lab.folder / "go").touch()
    assert "trial 0 was restored at stop.training_iteration" in lab.run(cpus=1).stderr
    assert "trial 0 was restored at" in lab.tune("status", lab.dir).stdout
    assert models(lab) == [1]


@pytest.mark.parametrize(
    "scheduler",
    [
        {"type": "asha", "promotion": True, "grace_period": 8},
        {"type": "pbt", "hyperparam_mutations": {"x": [1, 2]}, "perturbation_interval": 4},
    ],
    ids=["promotion", "pbt"],
)
def test_a_python_loop_that_ends_at_a_pause_gets_to_its_end_with_its_variables(lab, scheduler):
    loop(lab, "Python", "returns_its_last", num_samples=4, scheduler=scheduler).run()
    assert lab.trials("summary") == lab.trials("metrics")
    assert lab.trials("end_reason") == ["finished"] * 4


def test_a_report_of_other_metrics_after_the_loop_costs_no_later_trial_its_model(lab):
    (lab.folder / "train.py").write_text(
        "def train(trial):\n"
        "    for _ in range(4): trial.report({'score': 1})\n"
        "    (trial.dir / 'model').touch()\n"
        "    trial.report({'test': 1})\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None, num_samples=3, **STOP)
    assert lab.run(cpus=1).stderr.count("To keep such values, return them") == 1
    assert models(lab) == [0, 1, 2]


def script(lab, epochs, **settings):
    code = f"""for ((epoch = 1; epoch <= {epochs}; epoch++)); do echo score=$epoch; done
               sleep 0.3; echo saved > "$TUNE_TRIAL_DIR/model" """
    return lab.configure({"script": ["bash", "-c", code]}, {}, None, num_samples=2, **settings)


@pytest.mark.parametrize("limit", ["stop", "asha", "median"])
def test_a_script_saves_its_model_after_its_last_epoch(lab, limit):
    script(lab, 4, **LIMITS[limit]).run()
    assert (models(lab), lab.metric("score")) == ([0, 1], [4, 4])


def test_a_script_that_outlasts_the_limit_is_stopped(lab):
    assert "trained on after" in script(lab, 9, **STOP).run(cpus=1).stderr
    assert (models(lab), lab.metric("score")) == ([], [4, 4])


def test_asha_has_no_max_t_of_its_own(lab):
    lab.configure("walk", {"steps": 300}, scheduler="asha").run()
    assert lab.trials("training_iteration") == [300]


def test_stop_takes_a_bound_from_either_side(lab):
    params = {"curve": {"grid_search": [[3, 2, 1, 0], [3, 9, 1, 0]]}}
    lab.configure("walk", params, mode="min", stop={"score": {"below": 1, "above": 5}}).run()
    assert lab.metric("score") == [1, 9]
