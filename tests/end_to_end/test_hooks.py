"""Stoppers, callbacks and `sample_from`, which run in the process that calls `tune.run`."""

import signal

import pytest
from driving import script
from harness import wait_for
from manual import examples

TRAIN = """
def train(trial):
    trial.track(lambda folder: (folder / "x").touch(), print)
    while trial.iteration < 8:
        trial.report({"score": trial.config.get("x", 1) * (trial.iteration + 1)})
"""


def test_the_manuals_example(lab):
    lab.python(examples("run", "python")[1])


def test_a_stopper_ends_a_trial_at_that_result_and_it_can_still_win(lab):
    source = """
    stop = lambda id, result: result["score"] > 10
    run(train, {"x": tune.grid_search([1, 9])}, scope="last", stop=stop)
    """
    lab.python(script(TRAIN, source))
    assert lab.trials("training_iteration") == [8, 2]
    assert lab.trials("end_reason")[1] == "stopper"
    assert lab.best()["trial"] == 1
    assert lab.tune("debug", lab.dir, 1).stderr.count("score=") < 4


def test_stop_all_ends_the_run_also_while_no_result_comes(lab):
    source = """
    class Soon(tune.Stopper):
        def stop_all(self):
            return os.path.exists("enough")

    def train(trial):
        trial.report({"score": 1})
        open("enough", "w").close()
        time.sleep(600)

    run(train, num_samples=9, max_concurrent_trials=1, stop=Soon())
    """
    lab.python(script(source))
    assert [row["metrics"]["score"] for row in lab.results()] == [1]
    assert lab.trials("end_reason") == ["stopper"]


def test_callbacks_see_each_event_once_and_in_order(lab):
    source = """
    seen = []
    names = ["start", "save", "complete", "retry", "error"]
    note = lambda name: lambda self, trial: seen.append((trial.id, name))
    Notes = type("Notes", (tune.Callback,), {f"on_trial_{name}": note(name) for name in names})
    Notes.on_trial_result = lambda self, trial, result: seen.append((trial.id, result["score"]))

    def train(trial):
        os.makedirs(folder := trial.dir / "mine", exist_ok=True)
        (folder / "x").touch()
        trial.report({"score": 1}, checkpoint=folder if trial.config["x"] else None)
        assert trial.config["x"]

    space = {"x": tune.grid_search([1, 0])}
    run(train, space, max_failures=1, callbacks=[Notes()], stop=lambda id, result: id == 0)
    events = [[name for id, name in seen if id == trial] for trial in (0, 1)]
    assert events[0] == ["start", 1, "save", "complete"], events
    assert events[1][:3] == ["start", 1, "retry"] and events[1][-2:] == ["start", "error"], events
    """
    lab.python(script(source))


def test_a_slow_callback_delays_only_its_own_trial(lab):
    source = """
    import threading
    others_have_ended = threading.Semaphore(0)

    class Slow(tune.Callback):
        def on_trial_result(self, trial, result):
            if (trial.id, result["training_iteration"]) == (0, 1):
                assert all(others_have_ended.acquire(timeout=60) for _ in range(3))

        def on_trial_complete(self, trial):
            others_have_ended.release()

    run(train, num_samples=4, callbacks=[Slow()])
    """
    lab.python(script(TRAIN, source))
    assert lab.trials("training_iteration") == [8] * 4


STOP_AT_SIX = """
def stop(id, result):
    if result["training_iteration"] == 6 and os.path.exists("trouble"):
        os.remove("trouble")
        {}
    return result["training_iteration"] == 6

run(train, num_samples=3, stop=stop)
"""


@pytest.mark.parametrize(
    ("trouble", "status", "words"),
    [
        ("open('nothing')", 1, "\nFileNotFoundError"),
        ("os.kill(os.getpid(), 2); time.sleep(60)", -signal.SIGINT, "KeyboardInterrupt"),
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL, ""),
    ],
    ids=["an exception", "Ctrl-C", "a kill"],
)
def test_after_trouble_in_a_stopper_only_the_script_can_go_on(lab, trouble, status, words):
    (lab.folder / "trouble").touch()
    source = script(TRAIN, STOP_AT_SIX.format(trouble))
    assert words in lab.python(source, status=status).stderr
    wait_for(lambda: not lab.processes())
    assert "ERROR" not in lab.trials("status")
    assert "script again" in lab.resume(status=2).stderr
    lab.python(source)
    assert sorted(row["training_iteration"] for row in lab.results()) == sorted(
        [1, 2, 3, 4, 5, 6] * 3
    )


def test_repeated_ctrl_c_ends_a_run_whose_callbacks_hang(lab):
    source = """
    def stop(id, result):
        open(f"waiting{id}", "w").close()
        time.sleep(600)

    run(train, num_samples=2, stop=stop)
    """
    process = lab.spawn(*lab.python_command(script(TRAIN, source)))
    wait_for(lambda: len(list(lab.folder.glob("waiting*"))) == 2)
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll(), interval_s=0.3)
    lab.finish(process, -signal.SIGINT)


@pytest.mark.parametrize("search", ["random", "tpe", "gp"])
def test_sample_from_sees_the_other_values_in_any_order_and_is_not_asked_again(lab, search):
    source = f"""
    import itertools
    numbers = itertools.count()
    space = {{
        "a": tune.sample_from(lambda config: config["b"]["c"] + config["x"]),
        "b": {{"c": tune.sample_from(lambda: next(numbers))}},
        "first": tune.sample_from(lambda config: 2 * config["list"][0] + sum(config["b"].values())),
        "list": [tune.sample_from(lambda: 1)],
        "x": tune.uniform(0, 1),
    }}
    for _ in range(2):
        results = run(train, space, num_samples=12, search={{"type": "{search}"}})
    assert next(numbers) == 12
    assert all(t.config["a"] == t.config["b"]["c"] + t.config["x"] for t in results.trials)
    assert all(t.config["first"] == 2 + t.config["b"]["c"] for t in results.trials)
    only = run(train, {{"x": space["b"]["c"]}}, num_samples=3, search="{search}", dir="other")
    assert sorted(t.config["x"] for t in only.trials) == [13, 14, 15]
    """
    lab.python(script(TRAIN, source))


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ('{"x": tune.sample_from(object)}', "param_space.x: a function gave"),
        ('{"x": tune.sample_from(lambda config: config["x"])}', "each need another's value"),
        ('{"x": tune.sample_from(lambda config: config["y"])}', "KeyError: 'y'"),
    ],
)
def test_a_bad_sample_from_stops_the_run_with_its_cause(lab, space, words):
    assert words in lab.python(script(TRAIN, f"run(train, {space})"), status=1).stderr


def test_pbt_perturbs_or_resamples_a_mutation_that_is_a_function(lab):
    source = """
    pbt = {"type": "pbt", "perturbation_interval": 4, "synch": True, "perturbation_factors": [2, 2]}
    for chance, x in ((0, 20), (1, 77)):
        scheduler = {**pbt, "resample_probability": chance}
        scheduler["hyperparam_mutations"] = {"x": lambda: 77}
        results = run(train, {"x": tune.grid_search([10, 1])}, scheduler=scheduler, dir=f"run{x}")
        assert [trial.config["x"] for trial in results.trials] == [10, x]
    """
    lab.python(script(TRAIN, source))


def test_fail_fast_ends_the_run_at_the_first_trial_that_fails_for_good(lab):
    source = "def train(trial): return {'score': 1 / trial.config['x']}"
    lab.configure_source(source, {"x": {"grid_search": [1, 0, 2]}}, fail_fast=True)
    assert "fail_fast" in lab.run(cpus=1, status=1).stderr
    assert lab.trials("status")[:2] == ["TERMINATED", "ERROR"]
    assert len(lab.results()) == 1
