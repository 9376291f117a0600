"""Scripts that were written for Ray Tune, under `python -m tune.ray`."""

import os
import signal

import pytest
from harness import wait_for
from manual import examples
from ray_scripts import run_script, start_file, start_script

COUNT = """
def count(config):
    for step in range(loaded(tune.get_checkpoint(), 0) + 1, 7):
        tune.report({"score": config["x"] * [1, 2, 9, 4, 5, 6][step - 1]}, checkpoint=saved(step))
        while step == 3 and os.path.exists(os.path.expanduser("~/hold")):
            open(os.path.expanduser("~/waiting"), "w").close()
            time.sleep(0.01)

GRID = {"x": tune.grid_search([1, 3, 2])}
"""


def test_the_manuals_example(lab):
    (lab.folder / "sweep.py").write_text(examples("leaving-ray", "python")[0])
    lab.environment["HOME"] = str(lab.folder)
    lab.let_python_import_tune()
    printed = lab.shell(examples("leaving-ray", "sh")[0])
    (lab.dir,) = lab.folder.glob("ray_results/*/tune_1")
    assert printed == f"{lab.best()['config']}\n"
    assert lab.best()["training_iteration"] == 27


def test_one_import_serves_in_place_of_the_command(lab):
    source = """
    from tune.ray import tune
    from ray.tune.search import ConcurrencyLimiter
    analysis = tune.run(lambda config: {"y": config["x"]}, config={"x": 4}, storage_path="here")
    print(analysis.trials[0].last_result["y"])
    """
    assert lab.python(source).stdout == "4\n"


def test_results_have_rays_fields_and_scopes(lab):
    source = """
    results = fit(count, GRID)
    best = results.get_best_result()
    assert (len(results), results.num_terminated, results.errors) == (3, 3, [])
    assert (best.config, best.metrics["score"], loaded(best.checkpoint)) == ({"x": 3}, 18, 6)
    assert loaded(best.get_best_checkpoint("score", "max")) == 3 and len(best.best_checkpoints) == 6
    assert results.get_best_result("score", "min", "avg").config == {"x": 1}
    assert list(best.metrics_dataframe["done"]) == [False] * 5 + [True]
    automatic = "trial_id date timestamp time_this_iter_s time_total_s pid hostname config"
    assert set(automatic.split()) <= set(best.metrics)
    table = results.get_dataframe("score", "max")
    assert list(table["score"]) == [9, 27, 18] and list(table["config/x"]) == [1, 3, 2]
    assert results.experiment_path == os.path.expanduser("~/ray_results/mine")
    """
    run_script(lab, COUNT, source)
    assert lab.best()["trial"] == 1


def test_tune_run_gives_an_analysis_and_raises_for_failed_trials(lab):
    source = """
    stop = {"training_iteration": 4}
    analysis = tune.run(count, config=GRID, metric="score", mode="max", stop=stop)
    assert (analysis.best_config, analysis.best_result["score"]) == ({"x": 3}, 12)
    assert loaded(analysis.best_checkpoint) in (3, 4) and len(analysis.results_df) == 3
    bad = {"x": tune.grid_search([1, None])}
    with pytest.raises(tune.TuneError, match="did not complete"):
        tune.run(count, config=bad)
    (error,) = fit(count, bad).errors
    assert isinstance(error, TypeError) and "NoneType" in str(error)
    """
    run_script(lab, COUNT, source)


def test_num_to_keep_goes_by_the_score_attribute_and_keeps_the_latest(lab):
    source = """
    keep = tune.CheckpointConfig(
        num_to_keep=2, checkpoint_score_attribute="score", checkpoint_score_order="min")
    (result,) = fit(count, {"x": 1}, {"checkpoint_config": keep})
    assert [loaded(checkpoint) for checkpoint, _ in result.best_checkpoints] == [1, 2, 6]
    """
    run_script(lab, COUNT, source)
    assert len(lab.checkpoints()) == 3


def test_every_domain_keeps_to_its_range(lab):
    source = """
    names = ["uniform", "loguniform", "randint", "lograndint"]
    space = {name: getattr(tune, name)(2, 8) for name in names}
    space |= {f"q{name}": getattr(tune, f"q{name}")(2, 8, 2) for name in names}
    more = {
        "normal": {"plain": tune.randn(100, 1), "stepped": tune.qrandn(100, 5, 5)},
        "kind": tune.choice([int, float]),
        "twice": tune.sample_from(lambda spec: 2 * spec.config.randint),
        "data": ray.put([1, 2]),
    }
    train = lambda config, extra: {"score": sum(ray.get(config["data"])) + config["kind"](extra)}
    for each in fit(tune.with_parameters(train, extra=0.5), space | more, num_samples=20):
        config = each.config
        assert all(2 <= config[name] <= 8 for name in space) and config["randint"] < 8
        assert all(config[f"q{name}"] % 2 == 0 for name in names)
        assert 90 < config["normal"]["plain"] < 110 and config["normal"]["stepped"] % 5 == 0
        assert config["twice"] == 2 * config["randint"]
        assert each.metrics["score"] == 3 + config["kind"](0.5)
    """
    run_script(lab, source)


def test_stoppers_and_callbacks_keep_their_state_in_the_script(lab):
    source = """
    from ray.tune.stopper import CombinedStopper, MaximumIterationStopper, TrialPlateauStopper

    class Events(tune.Callback):
        seen = []
        def on_trial_start(self, iteration, trials, trial, **info):
            self.seen.append("start")
        def on_trial_result(self, iteration, trials, trial, result, **info):
            self.seen.append(result["score"])
        def on_trial_complete(self, iteration, trials, trial, **info):
            self.seen.append(trial.status)
        def on_trial_error(self, iteration, trials, trial, **info):
            self.seen.append(trial.status)

    def train(config):
        for step in range(100):
            tune.report({"score": step * config["x"]})

    plateau = TrialPlateauStopper("score", num_results=2, grace_period=2)
    stop = CombinedStopper(MaximumIterationStopper(4), plateau)
    run = {"stop": stop, "callbacks": [Events()]}
    fit(train, {"x": tune.grid_search([0, 1, None])}, run, max_concurrent_trials=1)
    assert Events.seen == [
        "start", 0, 0, "TERMINATED", "start", 0, 1, 2, 3, "TERMINATED", "start", "start", "ERROR"]
    """
    run_script(lab, source)


def test_a_class_under_pbt_gets_its_donors_dict_and_a_new_config(lab):
    source = """
    class Walk(tune.Trainable):
        def setup(self, config):
            self.total, self.rate = 0, config["rate"]
        def step(self):
            self.total += self.rate
            return {"score": self.total, "rate": self.rate}
        def save_checkpoint(self, folder):
            return {"total": self.total}
        def load_checkpoint(self, state):
            self.total = state["total"]
        def reset_config(self, config):
            self.rate = config["rate"]
            return True

    ray.init(num_cpus=1)
    scheduler = tune.schedulers.PopulationBasedTraining(
        "training_iteration", "score", "max", 2, synch=True,
        custom_explore_fn=lambda config: {"rate": 100})
    results = tune.Tuner(
        Walk,
        param_space={"rate": tune.grid_search([10, 1])},
        tune_config=tune.TuneConfig(scheduler=scheduler, reuse_actors=True),
        run_config=tune.RunConfig(stop={"training_iteration": 4}),
    ).fit()
    assert [list(each.metrics_dataframe["score"]) for each in results] == [
        [10, 20, 30, 40], [1, 2, 120, 220]]
    """
    run_script(lab, source)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_was_ended_is_restored_and_repeats_nothing(lab, signal_number):
    source = """
    path = os.path.expanduser("~/ray_results/mine")
    if tune.Tuner.can_restore(path):
        results = tune.Tuner.restore(path, count).fit()
    else:
        results = fit(count, GRID, {"stop": lambda _, result: result["training_iteration"] == 5})
    print(results.get_best_result().metrics["score"])
    """
    (lab.folder / "hold").touch()
    process = start_script(lab, COUNT, source)
    wait_for((lab.folder / "waiting").exists)
    os.killpg(process.pid, signal_number)
    (lab.folder / "hold").unlink()
    process.communicate()
    wait_for(lambda: not lab.processes())
    assert run_script(lab, COUNT, source).stdout == "15\n"
    assert sorted(row["metrics"]["score"] for row in lab.results()) == sorted(
        x * factor for x in (1, 2, 3) for factor in (1, 2, 9, 4, 5)
    )


def test_failures_are_retried_from_the_checkpoint_or_end_the_run(lab):
    source = """
    def flaky(config):
        step = loaded(tune.get_checkpoint(), 0) + 1
        tune.report({"score": step}, checkpoint=saved(step))
        assert step == 3

    (result,) = fit(flaky, run={"failure_config": tune.FailureConfig(max_failures=2)})
    assert not result.error and list(result.metrics_dataframe["score"]) == [1, 2, 3]
    fast = {"failure_config": tune.FailureConfig(fail_fast=True)}
    results = fit(flaky, run=fast, num_samples=9, max_concurrent_trials=1)
    assert results.num_errors == 1 and sum("score" in each.metrics for each in results) == 1
    """
    run_script(lab, source)


def test_a_scripts_own_modules_and_their_child_processes_get_the_same_ray(lab):
    (lab.folder / "helper.py").write_text(
        "from ray import tune\n"
        "def square(x): return x * x\n"
        "def train(config):\n"
        "    with __import__('multiprocessing').get_context('spawn').Pool(1) as pool:\n"
        "        tune.report({'score': pool.apply(square, [config['x']])})\n"
    )
    run_script(lab, "import helper; assert fit(helper.train, {'x': 3})[0].metrics['score'] == 9")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("ray.remote", "Ray Core is out of scope"),
        ("import ray.data", "Ray Data is out of scope"),
        ("from ray.rllib.algorithms.ppo import PPOConfig", "RLlib is out of scope"),
        ("from ray.tune.search import Repeater", "tune confirm"),
        ("ray.init('ray://head:10001')", "a Ray cluster"),
        ("tune.schedulers.MedianStoppingRule(hard_stop=False)", "hard_stop"),
        ("tune.with_resources(count, {'TPU': 1})", "cpu and gpu only"),
        ("fit(count, GRID, {'storage_path': 's3://bucket'})", "local storage_path"),
        ("fit(count, GRID, {'stop': {'score': 0.1}}, mode='min')", "below"),
        (
            "fit(count, GRID, scheduler=tune.schedulers.ASHAScheduler(mode='min'))",
            "differs between",
        ),
        ("tune.Tuner.restore('.', count)", "holds no run"),
        (
            "fit(count, {'x': None}, {'failure_config': tune.FailureConfig(fail_fast='raise')})",
            "NoneType",
        ),
    ],
)
def test_what_is_missing_or_would_change_results_is_an_error(lab, source, words):
    assert words in run_script(lab, COUNT, source, status=1).stderr.rpartition('sweep.py", line')[2]


def test_the_command_needs_a_file(lab):
    assert "there is no file" in lab.finish(start_file(lab, "nothing.py"), status=2).stderr


def test_unnamed_runs_within_a_second_have_a_folder_each(lab):
    source = """
    import ray.cloudpickle as pickle
    paths = [tune.run(lambda config: config, config={"x": x}).experiment_path for x in range(4)]
    configs = [tune.ExperimentAnalysis(path).trials[0].config for path in paths]
    assert pickle.loads(pickle.dumps(configs)) == [{"x": x} for x in range(4)]
    """
    run_script(lab, source)


def test_a_resumed_function_that_never_loads_may_start_over_but_not_lose_results(lab):
    source = """
    def train(config):
        is_retry = os.path.exists("tried")
        for step in range(4 if is_retry and config["goes_on"] else 1, 6):
            if step == 4 and not is_retry:
                open("tried", "w").close()
                raise OSError
            tune.report({"score": step}, checkpoint=saved(step))

    failures = {"failure_config": tune.FailureConfig(max_failures=1)}
    over, on = fit(train, {"goes_on": tune.grid_search([False, True])}, failures)
    assert list(over.metrics_dataframe["score"]) == [1, 2, 3, 4, 5]
    assert "call tune.get_checkpoint() all the same" in str(on.error)
    """
    run_script(lab, source)


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_better_trial_that_ran_out_of_time_is_mentioned(lab):
    source = """
    def train(config):
        for _ in range(config["steps"]):
            tune.report({"score": config["steps"]})
            time.sleep(0.01)

    results = fit(train, {"steps": tune.grid_search([1, 10**6])}, time_budget_s=3)
    assert results.get_best_result().config == {"steps": 1}
    """
    assert "_00001 has a better score, but time_budget_s" in run_script(lab, source).stderr
