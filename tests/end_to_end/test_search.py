"""The searchers, `warm_start`, `patience` and `table`. tests/search has the rest."""

import json
import math
import shutil
import signal

import pytest
from harness import wait_for

from tools.benchmarks.peer_runs import Job
from tools.benchmarks.search_runs import leaves, param_space, under_tune
from tools.benchmarks.search_tasks import FUNCTIONS, Table

EACH = pytest.mark.parametrize("search", ["sobol", "tpe", "gp", "auto"])


@EACH
def test_twelve_configs_and_fifty_samples_give_twelve_trials_and_a_notice(lab, search):
    params = {"x": {"randint": [0, 4]}, "steps": {"choice": [1, 2, 3]}}
    finished = lab.configure("walk", params, search=search, num_samples=50).run()
    assert "the search space is spent after 12 trials" in finished.stderr
    assert len({str(config) for config in lab.trials("config")}) == len(lab.trials()) == 12


@EACH
@pytest.mark.parametrize(
    "scheduler",
    ["fifo", "asha", {"type": "asha", "promotion": True}, "auto"],
    ids=["fifo", "stopping", "promotion", "auto"],
)
def test_a_killed_search_ends_as_a_whole_one(new_lab, search, scheduler):
    params = {"x": {"uniform": [0, 1]}, "steps": 5, "step_s": 0.005, "track": True}
    whole, killed = (
        new_lab().configure("walk", params, search=search, scheduler=scheduler, num_samples=30)
        for _ in range(2)
    )
    whole.run(cpus=1)
    process = killed.start(cpus=1)
    wait_for(lambda: len(killed.facts("trial_created")) >= 23)
    process.kill()
    killed.finish(process, -signal.SIGKILL)
    killed.run(cpus=1)
    assert killed.outcome() == whole.outcome()


def test_patience_stops_a_trial_that_has_not_improved_for_so_many_results(lab):
    curves = [
        [1, 2, 2, 1, 0, 9],
        [1, 0, 0, 2, 0, 0, 3],
        [None] * 5 + [1, 0, 0, 0, 9],
        ["NaN"] * 9,
        [1, None, None, None, 0, 0, 0, 9],
    ]
    lab.configure("walk", {"curve": {"grid_search": curves}, "track": True}, patience=3).run()
    assert lab.trials("training_iteration") == [5, 7, 9, 3, 7]
    journal = lab.facts()
    lab.resume()
    assert lab.facts() == journal
    lab.resume("--set", "patience=4")
    assert lab.trials("training_iteration") == [6, 7, 10, 4, 8]


def bowl(lab, centre, search="auto", offset=0, **settings):
    (lab.folder / "bowl.py").write_text(
        "def train(trial):\n"
        f"    return {{'score': {offset} - sum((x - {centre}) ** 2 for x in trial.config['x'])}}\n"
    )
    params = {"x": [{"uniform": [0, 1]}] * 3}
    return lab.configure({"python": "bowl.py:train"}, params, None, search=search, **settings)


@pytest.mark.parametrize("search", ["tpe", "gp", "auto"])
def test_a_warm_start_begins_where_an_earlier_experiment_ended(new_lab, search):
    earlier = bowl(new_lab(), 0.8, offset=1000, num_samples=40)
    earlier.run(cpus=1)
    cold = bowl(new_lab(), 0.8, search, num_samples=2)
    warm = bowl(new_lab(), 0.8, search, num_samples=2, warm_start=[str(earlier.dir)])
    for lab in (cold, warm):
        lab.run(cpus=1)
    assert min(warm.metric("score")) > -0.05 > max(cold.metric("score"))

    # What it learnt is in its own journal.
    whole = bowl(new_lab(), 0.8, {"type": search, "warm_start": [str(earlier.dir)]}, num_samples=8)
    whole.run(cpus=1)
    shutil.rmtree(earlier.dir)
    warm.run("--set", "num_samples=8", cpus=1)
    assert warm.outcome() == whole.outcome()


def test_a_warm_start_that_misleads_is_outgrown(new_lab):
    earlier = bowl(new_lab(), 0.1, num_samples=30)
    earlier.run(cpus=1)
    misled = bowl(new_lab(), 0.9, num_samples=40, warm_start=[str(earlier.dir)])
    misled.run(cpus=1)
    assert misled.best()["metrics"]["score"] > -0.01


@pytest.mark.parametrize("search", ["tpe", "gp", "auto"])
def test_a_warm_start_keeps_away_from_where_old_trials_diverged(new_lab, search):
    def diverged(search, count, **settings):
        lab = new_lab()
        (lab.folder / "cliff.py").write_text(
            "def train(trial):\n"
            "    x, y = trial.config['x']\n"
            "    return {'score': x + y if x < 0.4 else float('nan')}\n"
        )
        params, trainable = {"x": [{"uniform": [0, 1]}] * 2}, {"python": "cliff.py:train"}
        lab.configure(trainable, params, None, search=search, num_samples=count, **settings)
        lab.run(cpus=1)
        return lab, lab.metric("score").count("NaN")

    earlier, _ = diverged("sobol", 64, seed=1)
    assert diverged(search, 6, warm_start=[str(earlier.dir)])[1] <= 1 < diverged(search, 6)[1]


def test_a_warm_start_that_can_teach_nothing_is_refused(new_lab):
    earlier, lab = bowl(new_lab(), 0.5, num_samples=2), new_lab()
    earlier.run()
    for change, cause in [
        ("search=random", "learns from no results"),
        ('warm_start=["nowhere"]', "there is no experiment in"),
        ("warm_start=nowhere", "a list of experiment directories"),
        ("metric=loss", 'has a value for "loss"'),
        ('param_space={"y": {"uniform": [0, 1]}}', "none of the parameters"),
    ]:
        bowl(lab, 0.5, warm_start=[str(earlier.dir)])
        assert cause in lab.run("--set", change, status=2).stderr
        assert not lab.dir.exists()

    bowl(lab, 0.5, {"type": "tpe", "warm_start": ["one"]}, warm_start=["other"])
    assert "Keep one of them" in lab.run(status=2).stderr


def test_the_table_trainable_replays_the_nearest_row(lab):
    space = {
        "lr": {"type": "float", "low": 0.001, "high": 1, "log": True},
        "on": {"type": "choice", "values": [False, True]},
    }
    rows = [{"lr": 0.001, "on": True}, {"lr": 0.5, "on": True}, {"lr": 0.1, "on": False}]
    table = {
        "space": space,
        "metric": "score",
        "configs": rows,
        "curves": [[1, 2], [3, None], [5, 6]],
    }
    (lab.folder / "table.json").write_text(json.dumps(table))
    lab.configure("table", {"table": "table.json", "lr": 0.1, "deep": {"on": True}}, None).run()
    assert [row["metrics"] for row in lab.results()] == [
        {"score": 3, "row": 1},
        {"score": "NaN", "row": 1},
    ]
    shutil.rmtree(lab.dir)
    assert 'Did you mean "lr"?' in lab.run("--set", "param_space.LR=1", status=1).stderr


def test_the_benchmark_looks_rows_up_as_the_table_trainable_does(new_lab, reference_data):
    for file in sorted(reference_data.glob("curves/*.json")):
        table, metric = Table(file), json.loads(file.read_text())["metric"]
        params = {"table": str(file.resolve()), **param_space(table.space)}
        lab = new_lab().configure("table", params, None, metric=metric, num_samples=20)
        lab.run("--set", "stop.training_iteration=1")
        assert lab.metric("row") == [table.row(leaves(config)) for config in lab.trials("config")]


@pytest.mark.parametrize("table", ["taskset_imdb_gru64", "yahpo_lcbench_fashion_mnist"])
def test_in_virtual_time_auto_beats_random_search_with_promotion(reference_data, table):
    task = str(reference_data / f"curves/{table}.json")
    ours, random = (
        under_tune(Job(task, *setting, trainings=8), range(12))[:, 1].mean()
        for setting in [("auto", "auto"), ("random", "promotion ASHA")]
    )
    assert ours < random


@pytest.mark.full
def test_every_function_of_the_benchmark_has_a_least_value_of_zero():
    from scipy.optimize import differential_evolution

    for name, function in FUNCTIONS.items():
        bounds = [
            (k["low"], k["high"]) if "low" in k else (0, k["values"][-1])
            for k in function.space.values()
        ]
        whole = [kind["type"] != "float" for kind in function.space.values()]

        def loss(x, function=function, whole=whole):
            config = {n: round(v) if w else v for n, v, w in zip(function.space, x, whole)}
            when = {
                n: kind.get("when", {}).items() <= config.items()
                for n, kind in function.space.items()
            }
            value = function.loss({n: v for n, v in config.items() if when[n]})
            return 1e9 if math.isnan(value) else value

        least = min(
            differential_evolution(
                loss,
                bounds,
                integrality=whole,
                rng=seed,
                strategy="rand1bin",
                popsize=8,
                maxiter=300,
                atol=1e-6,
                tol=0,
            ).fun
            for seed in range(3)
        )
        assert -1e-9 < least < 1e-3, name
