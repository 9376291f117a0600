"""`tune.run` and `tune.open`: results, errors, directories and signals."""

import os
import signal
import sys

import pytest
from driving import COUNTING, expect_counted_once, is_waiting, script
from harness import wait_for


def test_results_agree_with_the_commands(lab):
    source = """
    def train(trial):
        trial.track(lambda folder: (folder / "x").touch(), print)
        if trial.config["x"] == 0:
            raise ValueError("no zero")
        for step in range(3):
            score = trial.config["x"] * [1, 5, 2][step]
            trial.report({"score": score, "val": {"gap": float("inf")}})
        return {"test": 7}

    results = run(train, {"x": tune.grid_search(range(4)), "model": {"kind": "=a"}})
    for each in (results, tune.open("experiment")):
        best = each.best()
        assert (best.trial, best.training_iteration, best.metrics["score"]) == (3, 2, 15)
        assert best.config == {"x": 3, "model": {"kind": "=a"}}
        assert (best.checkpoint / "x").exists() and each.dir.samefile("experiment")
        assert each.best("last").metrics == {"score": 6, "val": {"gap": float("inf")}}
        assert [(t.id, t.rank, t.score) for t in each.trials] == [
            (0, None, None), (1, 3, 5), (2, 2, 10), (3, 1, 15)]
        failed, good, *_ = each.trials
        assert failed.status == "ERROR" and 'raise ValueError("no zero")' in failed.error
        assert (good.status, good.error, good.summary) == ("TERMINATED", None, {"test": 7})
    assert "pandas" not in sys.modules
    table = results.dataframe()
    assert table["config/model/kind"].tolist() == ["=a"] * 9 and table["val/gap"].min() > 1e308
    print(",".join(sorted(table.columns)))
    """
    finished = lab.python(script(source))
    header = lab.tune("export", lab.dir).stdout.splitlines()[0]
    assert finished.stdout.strip().split(",") == sorted(header.split(","))
    assert "Trial 0 failed: ValueError: no zero" in finished.stderr


def test_every_domain_and_config_key_has_its_name(lab):
    source = """
    import inspect, json
    schema = json.load(open(sys.argv[1]))
    keys = set(schema["properties"]) - {"$schema"}
    assert keys <= set(inspect.signature(tune.run).parameters), keys
    names = ["uniform", "loguniform", "randint", "lograndint", "randn"]
    ranges = {name: getattr(tune, name)(2, 8) for name in names}
    steps = {f"q{name}": getattr(tune, f"q{name}")(2, 8, 2) for name in ranges}
    for trial in run(lambda trial: {"score": 1}, {**ranges, **steps}, num_samples=9).trials:
        assert all(trial.config[name] % 2 == 0 for name in steps)
        assert 2 < trial.config["loguniform"] < 8 and type(trial.config["randint"]) is int
    """
    lab.python(script(source), lab.build / "share/tune/config.schema.json")


def test_without_a_name_each_call_is_a_new_experiment_and_with_one_it_resumes(lab):
    source = """
    train = lambda trial: {"score": time.time()}
    first, second = run(train, dir=None), run(train, dir=None)
    assert first.dir != second.dir and first.best().metrics != second.best().metrics
    named = run(train, dir=None, name="../mine")
    more = run(train, dir=None, name="../mine", num_samples=2)
    assert more.dir == named.dir and more.dir.parent.samefile("tune_results")
    assert len(more.trials) == 2 and more.trials[0].metrics == named.best().metrics
    """
    finished = lab.python(script(source))
    assert (finished.stdout, finished.stderr) == ("", "")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('run(good, scheduler={"type": "asha", "grace_perod": 2})', 'Did you mean "grace_period"'),
        ("run(good, num_sample=2)", 'Did you mean "num_samples"'),
        ("run(good, metric=None)", "metric"),
        ("run(good, stop=tune.Stopper)", "give an instance"),
        ("run(good, callbacks=[print])", "instances of tune.Callback"),
        ("run(good, gpus=1)", "a list of ids"),
        ("run(3)", "expected a function or a class"),
        ('run("noop", {"f": print})', "param_space.f: only a function or a class"),
        ('run(type("Empty", (), {}))', "has no step()"),
        ('run(good, {"x": tune.choice("ab")})', "are a list"),
        ('import scipy.stats; run(good, {"x": scipy.stats.uniform()})', "another library's"),
        ('tune.open("nowhere")', "there is no experiment"),
    ],
)
def test_a_mistake_is_an_error_that_leaves_nothing_behind(lab, call, words):
    finished = lab.python(script("good = lambda trial: {'score': 1}", call), status=1)
    assert words in finished.stderr.partition("\ntune.Error: ")[2]
    assert os.listdir(lab.folder) == ["sweep.py"]


@pytest.mark.parametrize("count", [2, 200])
def test_a_failed_run_raises_with_the_traceback_and_the_mended_function_goes_on(lab, count):
    source = "def train(trial):\n    return {{'score': 1 / {}}}\nrun(train, num_samples={})"
    error = lab.python(script(source.format(0, count)), status=1).stderr.partition("tune.Error")[2]
    assert "ZeroDivisionError" in error
    assert "return {'score': 1 / 0}" in error
    lab.python(script(source.format(2, count)))
    assert lab.metric("score") == [0.5] * count


def test_a_run_that_failed_for_an_outside_cause_is_tried_again(lab):
    source = script("run(lambda trial: {'score': os.path.getsize('data')})")
    assert "FileNotFoundError" in lab.python(source, status=1).stderr
    (lab.folder / "data").write_text("abc")
    lab.python(source)
    assert lab.metric("score") == [3]


def test_a_name_gives_the_directory_that_it_gives_the_command(lab):
    name = ".a/b c-é.1"
    lab.python(script(f"run('noop', dir=None, name={name!r})"))
    lab.configure("noop", program=None, name=name)
    assert "Resuming" in lab.tune("run", lab.config).stderr


def test_a_bare_number_is_not_taken_for_no_result(lab):
    assert "Return a dict" in lab.python(script("run(lambda trial: 0.5)"), status=1).stderr


def test_a_folder_of_other_files_is_left_alone(lab):
    error = lab.python(script("run(lambda trial: {}, dir='.')"), status=1).stderr
    assert "is not an experiment directory" in error
    assert os.listdir(lab.folder) == ["sweep.py"]


def start_counting(lab):
    process = lab.spawn(*lab.python_command(script(COUNTING, "run(train, num_samples=2)")))
    wait_for(lambda: is_waiting(lab))
    return process


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["the driver", "its group"])
def test_ctrl_c_saves_and_raises_and_the_command_resumes(lab, send):
    process = start_counting(lab)
    send(process.pid, signal.SIGINT)
    assert "stopping" in process.stderr.readline()
    (lab.folder / "go").touch()
    assert "KeyboardInterrupt" in lab.finish(process, -signal.SIGINT).stderr
    assert lab.trials("status") == ["PAUSED"] * 2
    (lab.folder / "sweep.py").unlink()
    lab.resume()
    expect_counted_once(lab)
    lab.tune("verify", lab.dir)
    assert "as in the experiment" in lab.tune("replay", lab.dir, 0).stdout


def test_a_second_ctrl_c_does_not_wait(lab):
    process = start_counting(lab)
    process.send_signal(signal.SIGINT)
    assert "stopping" in process.stderr.readline()
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, 20, 0.1)
    lab.finish(process, -signal.SIGINT)


def test_when_the_driver_dies_the_run_saves_and_stops(lab):
    process = start_counting(lab)
    process.kill()
    process.communicate()
    (lab.folder / "go").touch()
    wait_for(lambda: not lab.processes())
    assert lab.trials("status") == ["PAUSED"] * 2
    assert lab.finish(lab.spawn(sys.executable, "sweep.py")).stderr == ""
    expect_counted_once(lab)


def test_a_second_driver_cannot_replace_the_trainable_of_a_live_run(lab):
    process = start_counting(lab)
    stored = (lab.dir / "trainable/objects.pickle").read_bytes()
    error = lab.python(script("def train(trial): pass", "run(train)"), status=1).stderr
    assert "in use" in error
    assert (lab.dir / "trainable/objects.pickle").read_bytes() == stored
    (lab.folder / "go").touch()
    lab.finish(process)
    assert not list(lab.dir.glob(".incoming*"))


def test_reading_unpickles_nothing(lab):
    source = """
    class Trap:
        def __reduce__(self): return open, ("sprung", "w")
    trap = Trap()
    run(lambda trial: {"score": bool(trap)})
    os.remove("sprung")
    results = tune.open("experiment")
    results.best(), results.dataframe(), results._repr_html_()
    assert not os.path.exists("sprung")
    """
    lab.python(script(source))


def test_a_module_that_runs_as_it_is_imported_is_an_error_and_no_endless_chain(lab):
    (lab.folder / "inner.py").write_text(script("def train(trial): pass", "run(train)"))
    assert "Put that call under" in lab.python("import inner", status=1).stderr
