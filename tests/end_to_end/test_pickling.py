"""What `tune.run` sends to its workers: code, data, and objects as parameters."""

import shutil

import pytest
from driving import script
from harness import wait_for

from tools.benchmarks.memory import kib_in


def test_functions_as_people_write_them(lab):
    (lab.folder / "local.py").write_text(
        "def triple(trial): return {'score': 3 * trial.config['x']}"
    )
    source = """
    import dataclasses, local

    @dataclasses.dataclass
    class Scaled:
        factor: int
        def __call__(self, trial): return {"score": self.factor * trial.config["x"]}

    class Steps(tune.Trainable):
        def setup(self, config): self.x = config["x"]
        def step(self): return {"score": 3 * self.x, "done": True}

    @functools.cache
    def times(n, x): return x + times(n - 1, x) if n else 0

    def closure(factor):
        return lambda trial: {"score": times(factor, trial.config["x"])}

    def with_factor(trial, factor): return Scaled(factor)(trial)

    trainables = [closure(3), functools.partial(with_factor, factor=3), Scaled(3),
                  Scaled(3).__call__, Steps, local.triple, {"python": "local.py:triple"}]
    for trainable in trainables:
        results = run(trainable, {"x": tune.grid_search([1, 2, 3])}, dir=None)
        assert [trial.score for trial in results.trials] == [3, 6, 9], trainable
    print("ran once")
    """
    assert lab.python(script(source)).stdout == "ran once\n"


def test_parameters_arrive_as_they_were_written_and_are_shown_by_name(lab):
    source = """
    import math, pathlib, numpy as np
    class Wide: pass
    options = [Wide, math.sin, "sin", lambda: 1, lambda: 2, functools.partial(max, 1), (1, 2)]
    constants = {"weights": {0: 1, 1: 5}, "limit": math.inf, "path": pathlib.Path("a"),
                 "betas": (tune.choice([np.float64(0.5)]), 1), "layers": [1, 2]}
    mixed = run(lambda trial: {"score": 1}, {"x": tune.grid_search([(1, 2), [3]])}, dir=None)
    assert [trial.config["x"] for trial in mixed.trials] == [(1, 2), [3]]
    def train(trial):
        config = dict(trial.config)
        option = config.pop("f")
        assert config == {**constants, "betas": (0.5, 1)}
        return {"score": options.index(option)}

    results = run(train, {"f": tune.grid_search(options), **constants})
    assert [trial.score for trial in results.trials] == list(range(7))
    assert [trial.config["f"] for trial in results.trials] == options
    assert [trial.config["f"] for trial in tune.open("experiment").trials] == [
        "Wide", "sin#2", "sin", "<lambda>", "<lambda>#2", "max(1)", [1, 2]]
    """
    lab.python(script(source))
    assert "Wide" in lab.tune("status", lab.dir).stdout


def test_pbt_mutates_a_choice_of_functions(lab):
    source = """
    import random
    def train(trial):
        trial.track(generator=random.Random())
        while True:
            trial.report({"score": trial.config["f"](0, 1)})

    results = run(train, {"f": min}, num_samples=4, stop={"training_iteration": 6}, scheduler={
        "type": "pbt", "synch": True, "hyperparam_mutations": {"f": [min, max]}})
    assert results.best().config == {"f": max}
    first, *_, last = (stretch["config"]["f"] for stretch in results.best().schedule)
    assert (first, last) == (min, max)
    """
    lab.python(script(source))


def test_no_trial_finds_what_an_earlier_one_changed(lab):
    source = """
    import numpy as np
    from random import random
    from numpy.random import rand
    large, small, seen = np.ones(100_000), np.ones(3), []
    def train(trial):
        large[:] += 1
        small[:] += 1
        seen.append(1)
        trial.config["notes"].add(trial.id)
        state = [large.max(), small.max(), len(seen), len(trial.config["notes"])]
        return {"score": 1, "state": state, "draws": [random(), rand()], "pid": os.getpid()}

    metrics = [t.metrics for t in run(train, {"notes": set()}, num_samples=40, cpus=1).trials]
    assert [each["state"] for each in metrics] == [[2, 2, 1, 1]] * 40
    assert len({draw for each in metrics for draw in each["draws"]}) == 80
    assert len({each["pid"] for each in metrics}) == 1
    """
    assert lab.python(script(source)).stderr == ""


@pytest.mark.unsanitized
def test_workers_share_large_arrays(lab):
    source = """
    import numpy as np, pandas as pd
    data = {"plain": np.ones(10**7), "strided": np.ones(2 * 10**7)[::2],
            "table": pd.DataFrame({"a": np.ones(10**7)})}
    def train(trial):
        total = sum(np.asarray(each).sum() for each in data.values())
        trial.report({"score": total, "pid": os.getpid()})
        while not os.path.exists("go"):
            time.sleep(0.01)
    run(train, num_samples=3, cpus=3)
    """
    process = lab.spawn(*lab.python_command(script(source)))
    wait_for(lambda: len(lab.facts("result_reported")) == 3)
    assert lab.metric("score") == [3e7] * 3
    for pid in lab.metric("pid"):
        # Each array is 80 MB.
        assert kib_in(lab.folder / f"/proc/{pid}/status", "RssAnon") < 80_000
    (lab.folder / "go").touch()
    lab.finish(process)
    assert sum(file.stat().st_size for file in lab.dir.glob("trainable/*")) < 321e6


def test_a_file_that_is_already_mapped_is_not_copied(lab):
    source = """
    import numpy as np
    np.save("data.npy", np.arange(10**6))
    whole = np.load("data.npy", mmap_mode="r")
    part = whole[5:8]
    assert run(lambda trial: {"score": whole[-1] + part.sum()}).trials[0].score == 999_999 + 18
    """
    lab.python(script(source))
    assert (lab.dir / "trainable/arrays.bin").stat().st_size == 0


def test_views_of_one_array_still_share_it_and_only_what_they_use_is_stored(lab):
    source = """
    import numpy as np
    grid = np.arange(10**6).reshape(1000, 1000)
    rows, corner, back = grid[500:502], grid[501, :3], grid[500, ::-2]
    days = np.array(["2020-01-01", "2021-02-03"], "datetime64[D]")[::-1]
    def train(trial):
        rows[:] *= -1
        return {"score": 1, "seen": [*corner.tolist(), int(back[1]), str(days[0])]}
    for trial in run(train, num_samples=3).trials:
        assert trial.metrics["seen"] == [-501000, -501001, -501002, -500997, "2021-02-03"]
    """
    lab.python(script(source))
    assert (lab.dir / "trainable/arrays.bin").stat().st_size < 17_000


def test_the_last_save_still_finds_the_scripts_globals(lab):
    source = """
    import json
    def train(trial):
        trial.track(lambda folder: (folder / "state").write_text(json.dumps(1)), print)
        trial.report({"score": -trial.id})
    run(train, num_samples=2, cpus=1)
    """
    lab.python(script(source))
    assert [(each / "state").read_text() for each in lab.checkpoints()] == ["1", "1"]


def test_a_cached_function_reads_the_current_trials_globals(lab):
    source = """
    settings = {}
    class Notes: pass
    def train(trial):
        settings.update(trial.config)
        assert not hasattr(Notes, "seen") and list(trial.config) == ["x", "a"]
        Notes.seen = True
        return {"score": trial.cached("read", lambda: lambda: settings["x"])()}
    run(train, {"x": tune.grid_search([1, 2, 3]), "a": 0}, cpus=1)
    """
    lab.python(script(source))
    assert lab.metric("score") == [1, 2, 3]


def test_a_set_of_strings_has_one_order_in_every_worker(lab):
    lab.environment["PYTHONHASHSEED"] = None
    source = """
    train = lambda trial: {"score": 1, "order": "".join(set("abcdefghijkl"))}
    run(train, num_samples=3, reuse_actors=False)
    """
    lab.python(script(source))
    assert len(set(lab.metric("order"))) == 1


def test_a_class_of_the_script_can_be_pickled_in_a_trial_and_in_its_children(lab):
    source = """
    import multiprocessing, pickle
    class Model:
        def __call__(self, x): return x + 1
    def train(trial):
        assert type(pickle.loads(pickle.dumps(Model()))) is Model
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return {"score": pool.apply(Model(), [int(sys.argv[1])])}
    assert run(train).trials[0].score == 42
    """
    lab.python(script(source), 41)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("run(lambda trial: helper())", "<lambda> > helper > holder > lock (of type _thread.lock)"),
        ("run(functools.partial(print, rows=(x for x in [])))", "print > rows (of type generator)"),
        ("run(print, {'opt': tune.choice([holder])})", "param_space/opt > "),
    ],
)
def test_what_cannot_be_pickled_is_named(lab, call, named):
    source = """
    import threading, types
    holder = types.SimpleNamespace(size=1, lock=threading.Lock())
    def helper(): return holder
    """
    assert f"tune.Error: {named}" in lab.python(script(source, call), status=1).stderr
    assert not lab.dir.exists()


SPLIT = """
import dataclasses, random, numpy as np
@dataclasses.dataclass
class Settings:
    rate: float
settings, words = Settings({rate}), {{"a", "b", "c", "d"}}
rows = {rows}
def train(trial):
    return {{"score": settings.rate + len(words) + len(rows) * 0 + ("a" in {{"x", "y", "z"}})}}
run(train, num_samples={count})
"""


@pytest.mark.parametrize(
    "rows",
    [
        "np.random.permutation(99)",
        "random.sample(range(99), 50)",
        "random.sample([('text', n) for n in range(99)], 50)",
    ],
)
def test_a_resume_with_another_random_split_is_refused(lab, rows):
    source = script(SPLIT.format(rate=1, rows=rows, count=1))
    lab.python(source)
    before = lab.files()
    assert 'in "rows" has changed' in lab.python(source, status=1).stderr
    assert lab.files() == before
    shutil.rmtree(lab.dir / "trainable")
    lab.python(source)


def test_a_resume_warns_if_and_only_if_the_trainable_has_changed(lab):
    def run(rate, count, preamble=""):
        source = SPLIT.format(rate=rate, rows="np.arange(99)", count=count)
        return lab.python(script(preamble, source)).stderr

    assert run(rate=1, count=1) == run(rate=1, count=2, preamble="# A comment.") == ""
    assert "train, or a value that it uses, has changed" in run(rate=2, count=3)
    assert lab.metric("score") == [5, 5, 6]


def test_a_resumed_script_repeats_an_uninterrupted_one(new_lab):
    source = """
    import random
    def train(trial):
        trial.track(generator=random.Random(0))
        split = random.random()
        for _ in range(trial.iteration, 99):
            trial.report({"score": random.random(), "split": split})
    for steps in sys.argv[1:]:
        run(train, stop={"training_iteration": int(steps)})
    """
    whole, in_parts = new_lab(), new_lab()
    whole.python(script(source), 4)
    in_parts.python(script(source), 2, 4)
    assert in_parts.outcome() == whole.outcome()


def test_a_copied_project_resumes_with_its_own_modules(new_lab):
    lab, copy = new_lab(), new_lab()
    (lab.folder / "local.py").write_text("def score(): return 1")
    lab.python(script("import local", "run(lambda trial: {'score': local.score()})"))
    shutil.copytree(lab.folder, copy.folder, dirs_exist_ok=True)
    (copy.folder / "local.py").write_text("def score(): return 20")
    copy.resume("--set", "num_samples=2")
    assert copy.metric("score") == [1, 20]


def test_another_version_of_python_is_refused_by_name(lab):
    lab.python(script("run(lambda trial: {'score': 1})"))
    manifest = lab.dir / "trainable/manifest.json"
    manifest.write_text(manifest.read_text().replace('"cpython 3.', '"cpython 2.'))
    error = lab.tune("resume", lab.dir, "--set", "num_samples=2", status=1).stderr
    assert "was pickled by cpython 2." in error


def test_a_resume_names_an_edited_module_that_another_imports(lab):
    (lab.folder / "serve.py").write_text("import deep")
    (lab.folder / "deep.py").write_text("SCORE = 1")
    source = script("import serve", "run(lambda trial: {'score': serve.deep.SCORE})")
    lab.python(source)
    (lab.folder / "deep.py").write_text("SCORE = 20")
    # It says so for as long as no trial has run with the new code.
    for _ in range(2):
        assert "the module deep has changed" in lab.python(source).stderr


def test_options_that_only_their_order_tells_apart_cannot_be_reordered(lab):
    source = """
    options = [lambda: 1, lambda: 2][::int(sys.argv[1])]
    run(lambda trial: {"score": trial.config["f"]()}, {"f": tune.grid_search(options)})
    """
    assert lab.python(script(source), 1).stderr == lab.python(script(source), 1).stderr == ""
    assert "another order" in lab.python(script(source), -1, status=1).stderr


def test_a_trainable_that_cannot_be_loaded_does_not_replace_the_stored_one(lab):
    lab.python(script("run(lambda trial: {'score': 1})"))
    source = """
    class Broken:
        def __reduce__(self): return int, ("no number",)
    broken = Broken()
    run(lambda trial: {"score": broken}, num_samples=2)
    """
    assert "no number" in lab.python(script(source), status=1).stderr
    lab.resume()
    assert lab.metric("score") == [1, 1]
    assert not list(lab.dir.glob(".incoming*"))
