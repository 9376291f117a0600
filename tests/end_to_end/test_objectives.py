"""Several objectives and constraints."""

import json
import signal
import subprocess
import sys

import moocore
import numpy as np
import pytest
from driving import script
from harness import strict_json, wait_for
from manual import examples
from terminal import Terminal

TWO = {"metric": ["score", "size"], "mode": ["max", "min"]}
UNIT = {"uniform": [0, 1]}

# A larger x is better and larger; y only spoils the score.
GROWING = """
    class State:
        n = 0
        def state_dict(self): return {"n": self.n}
        def load_state_dict(self, state): self.n = state["n"]

    def train(trial):
        state, x, y = State(), trial.config["x"], trial.config.get("y", 0)
        trial.track(state=state)
        while trial.iteration < 8:
            while trial.id == 5 and os.path.exists("hold"):
                open("held", "w").close()
                time.sleep(0.005)
            state.n += 1
            trial.report({"score": (x**0.5 - y) * (1 - 0.5**state.n), "size": 100 * x})
    """
SCHEDULERS = {
    "fifo": "fifo",
    "asha": {"type": "asha", "max_t": 8, "reduction_factor": 2},
    "promotion": {"type": "asha", "max_t": 8, "reduction_factor": 2, "promotion": True},
    "auto": {"type": "auto", "max_t": 8},
    "pbt": {"type": "pbt", "synch": True, "hyperparam_mutations": {"y": UNIT}},
}


def grid(*values):
    return {"x": {"grid_search": list(values)}}


def places(results):
    return [(each["trial"], each["training_iteration"]) for each in results]


def table(lab, *curves, returned=None, **settings):
    """A trial for each curve, which is a list of results."""
    source = """
        import json

        def train(trial):
            curves, returned = json.loads(trial.config["table"])
            for step, metrics in enumerate(curves[trial.config["x"]], 1):
                (trial.dir / "step").write_text(str(step))
                trial.report(metrics, checkpoint=trial.dir / "step")
            return returned and returned[trial.config["x"]]
        """
    params = {**grid(*range(len(curves))), "table": json.dumps([curves, returned])}
    return lab.configure_source(source, params, **settings)


def points(*pairs):
    return [{"score": score, "size": size} for score, size in pairs]


def saved_step(result):
    with open(result["checkpoint"] + "/step") as file:
        return int(file.read())


def test_sorting_and_hypervolume_agree_with_moocore(build):
    luck = np.random.default_rng(0)
    tasks = []
    for objectives in (2, 3, 4):
        for size in (1, 2, 5, 30, 200):
            cloud = luck.random((size, objectives))
            shell = cloud / np.linalg.norm(cloud, axis=1, keepdims=True)
            tasks += [cloud, shell, np.round(4 * cloud) / 4]
    lines = [{"points": each.tolist(), "reference": [0.1] * each.shape[1]} for each in tasks]
    text = "\n".join(map(json.dumps, lines))
    answers = subprocess.check_output(build / "tests/sort_fronts", input=text, text=True)
    for task, found in zip(tasks, map(json.loads, answers.splitlines()), strict=True):
        fronts = moocore.pareto_rank(task, maximise=True)
        assert found["fronts"] == list(fronts - fronts.min())
        assert sorted(found["first"]) == list(np.flatnonzero(fronts == fronts.min()))
        assert found["hypervolume"] == pytest.approx(moocore.hypervolume(-task, ref=-0.1))


def test_best_gives_every_result_on_the_front_with_its_own_checkpoint(lab):
    curves = [points((5, 1), (7, 3), (7, 3), (6, 9)), points((4, 2)), points((9, 8), ("NaN", 0))]
    table(lab, *curves, **TWO, checkpoint={"num_to_keep": 0})
    assert "Pareto front, to maximise score and minimise size: 3 results" in lab.run().stdout
    front = lab.best()["trials"]
    assert places(front) == [(2, 1), (0, 2), (0, 1)]
    assert list(map(saved_step, front)) == [1, 2, 1]
    assert len(lab.checkpoints()) == 3
    assert places(lab.best("--scope", "last")["trials"]) == [(0, 4), (1, 1)]
    assert places(lab.best("--top", 3)["trials"]) == [(2, 1), (0, 2), (1, 1)]
    assert lab.trials("on_front") == [True, False, True]
    assert lab.tune("status", lab.dir).stdout.count("front") == 2


def test_keep_best_limits_the_front_to_its_ends_and_middle(lab):
    settings = {"checkpoint": {"keep_best": 3, "num_to_keep": 0}, "max_concurrent_trials": 1}
    table(lab, *(points((x, x)) for x in (0, 8, 4, 1, 7, 3)), **TWO, **settings).run()
    assert [each["trial"] for each in lab.best()["trials"] if each["checkpoint"]] == [1, 2, 0]


def test_a_result_that_breaks_a_constraint_or_lacks_it_is_never_best(lab):
    curves = [points((1, 1), (5, 10), (8, 11)), points((9, 12)), [{"score": 9}], points((7, 0))]
    table(lab, *curves, constraints={"size": {"above": 1, "below": 10}}).run()
    assert places([lab.best()]) == places(lab.best("--top", 9)["trials"]) == [(0, 2)]
    assert saved_step(lab.best()) == 2
    assert lab.trials("feasible") == [True, False, None, False]
    assert lab.trials("rank") == [1, None, None, None]
    assert "size 12 is above 10" in lab.tune("best", lab.dir, "--trial", 1).stderr


@pytest.mark.parametrize("goals", [{}, TWO])
def test_if_nothing_is_feasible_best_shows_the_nearest_and_fails(lab, goals):
    table(lab, points((9, 30)), points((1, 11)), **goals, constraints={"size": {"below": 10}})
    ran = lab.run()
    assert (ran.stdout, "no result is feasible" in ran.stderr) == ("", True)
    told = lab.tune("best", lab.dir, "--json", status=1)
    assert strict_json(told.stdout)["nearest"]["trial"] == 1
    assert "trial 1 at iteration 1, where size 11 is above 10" in told.stderr
    for command in (["best", "--save", "out"], ["retrain", "--to", "out"], ["confirm"]):
        assert "nearest" in lab.tune(command[0], lab.dir, *command[1:], status=1).stderr
    assert not (lab.folder / "out").exists()


def test_a_summary_joins_the_result_that_it_belongs_to(lab):
    curves = [[{"score": x} for x in curve] for curve in ((0.1, 0.8, 0.5), (0.2, 0.9, 0.6))]
    table(lab, *curves, returned=[{"size": 1}, {"score": 0.9, "size": 2}], **TWO).run(cpus=1)
    front = lab.best()["trials"]
    assert [each["metrics"] for each in front] == points((0.9, 2), (0.5, 1))
    assert list(map(saved_step, front)) == [2, 3]


def test_a_returned_best_hides_no_result_and_does_not_pass_for_feasible(lab):
    curves = [points((0.6, 1), (0.9, 20), (0.5, 1)), points((0.4, 1))]
    returned = [{"score": 0.9}, {"score": 0.4}]
    table(lab, *curves, returned=returned, constraints={"size": {"below": 10}}).run()
    assert places([lab.best()]) == [(0, 1)]


def test_a_returned_value_overrules_the_reported_one(lab):
    curves = [points((0.9, 1), (0.8, 1)), points((0.4, 1))]
    table(lab, *curves, returned=[{"size": 90}, {"size": 3}], constraints={"size": {"below": 10}})
    assert 'ranked with its last "score"' in lab.run().stderr
    assert lab.best()["metrics"] == {"score": 0.4, "size": 3}


def test_a_returned_best_with_a_size_is_saved_and_can_be_confirmed(lab):
    curves = [[{"score": x} for x in curve] for curve in ([0.1], (0.2, 0.9, 0.6), (0.3, 0.2))]
    returned = [None, {"score": 0.9, "size": 2}, {"score": 0.3, "size": 1}]
    table(lab, *curves, returned=returned, **TWO).run(cpus=1)
    assert list(map(saved_step, lab.best()["trials"])) == [2, 1]
    found = strict_json(lab.tune("confirm", lab.dir, "--json", "--seeds", 1).stdout)["trials"]
    assert [(each["mean"], each["metrics"]["size"]["mean"]) for each in found] == [
        (0.9, 2),
        (0.3, 1),
    ]


@pytest.mark.parametrize(
    ("curve", "complaint"),
    [
        ([{"score": 1, "size": 1}, {"score": 2}], "Report them together each time"),
        ([{"size": 1}, {"score": 2}], "Report them together each time"),
        ([{"score": 1, "sise": 1}], 'Did you mean "sise"?'),
        ([{"score": 1, "size": "big"}], "must be one number"),
    ],
)
def test_metrics_that_cannot_be_ranked_together_fail_the_run(lab, curve, complaint):
    assert complaint in table(lab, curve, **TWO).run(status=1).stderr


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"metric": list("abcde"), "mode": ["max"] * 5}, "nearly every result is on the Pareto"),
        ({"metric": ["a", "b"]}, "2 metrics but 1 mode"),
        ({**TWO, "metric": ["a", "a"]}, "twice"),
        ({"constraints": {"a": 5}}, 'constraints.a: expected {"below"'),
        ({"constraints": {"a": {"belo": 5}}}, 'Did you mean "below"'),
        ({"constraints": {"a": {"above": 2, "below": 1}}}, "no value is both"),
        ({**TWO, "stop": {"size": 3}}, "lower is better"),
        ({**TWO, "scheduler": "median"}, '"median" ranks results by one number'),
        (
            {
                "constraints": {"a": {"below": 1}},
                "scheduler": {"type": "pb2", "hyperparam_bounds": {"x": [0.0, 1.0]}},
            },
            "cannot take constraints",
        ),
    ],
)
def test_what_cannot_be_ranked_is_refused_before_anything_runs(lab, settings, complaint):
    assert complaint in lab.configure("walk", **settings).run(status=2).stderr
    assert not lab.dir.exists()


def test_a_constraint_cannot_change_on_a_resume(lab):
    table(lab, points((1, 1)), constraints={"size": {"below": 10}}).run()
    assert "old constraints" in lab.resume("--set", "constraints.size.below=0", status=2).stderr


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_killed_and_resumed_a_run_has_the_same_front(new_lab, scheduler):
    labs = [new_lab(), new_lab()]
    for lab in labs:
        settings = {
            "num_samples": 10,
            "max_concurrent_trials": 1,
            "scheduler": SCHEDULERS[scheduler],
        }
        search = {"type": "gp", "n_startup_trials": 3}
        bounds = {"size": {"below": 80}}
        params = {"x": UNIT, "y": UNIT}
        lab.configure_source(GROWING, params, **TWO, **settings, search=search, constraints=bounds)
    calm, killed = labs
    calm.run()
    (killed.folder / "hold").touch()
    process = killed.start()
    wait_for((killed.folder / "held").exists)
    process.kill()
    killed.finish(process, -signal.SIGKILL)
    (killed.folder / "hold").unlink()
    killed.expect_no_processes()
    killed.resume()
    fronts = [lab.best()["trials"] for lab in labs]
    assert all(each.pop("checkpoint") for front in fronts for each in front)
    assert fronts[0] == fronts[1]
    rows = [row for row in calm.results() if row["metrics"]["size"] <= 80]
    values = [(-row["metrics"]["score"], row["metrics"]["size"]) for row in rows]
    true = moocore.filter_dominated(np.array(values)).tolist()
    found = {(-each["metrics"]["score"], each["metrics"]["size"]) for each in fronts[0]}
    assert found == set(map(tuple, true))


@pytest.mark.parametrize("scheduler", ["asha", "promotion", "auto"])
def test_early_stopping_trains_the_small_model_and_not_the_dominated_or_infeasible(lab, scheduler):
    wanted = [{"x": 0.8, "y": 0}, {"x": 0.01, "y": 0}]
    others = [{"x": 0.5 + i / 100, "y": 0.7 + i / 100} for i in range(20)] + [{"x": 1, "y": 0}]
    search = {"type": "random", "points_to_evaluate": [*wanted, *others]}
    settings = {"scheduler": SCHEDULERS[scheduler], "constraints": {"size": {"below": 90}}}
    params = {"x": UNIT, "y": UNIT}
    lab.configure_source(GROWING, params, **TWO, **settings, search=search, num_samples=1).run(
        cpus=1
    )
    lengths = lab.trials("training_iteration")
    assert min(lengths[:2]) >= 4
    assert lengths[22] == 1
    assert sum(lengths[2:]) < 3 * len(lengths[2:])


@pytest.mark.parametrize("search", ["tpe", "gp", "auto"])
def test_a_model_learns_where_a_constraint_breaks(lab, search):
    source = """
        def train(trial):
            x, y = trial.config["x"], trial.config["y"]
            return {"score": x + y, "size": x * x + y * y}
        """
    settings = {"search": search, "num_samples": 60, "constraints": {"size": {"below": 0.18}}}
    lab.configure_source(source, {"x": UNIT, "y": UNIT}, **settings).run(cpus=1)
    # At random, 14% are feasible, and the median size is 0.64. The best score is 0.6.
    assert np.median(lab.metric("size")[30:]) < 0.25
    assert lab.best()["metrics"]["score"] > (0.55 if search == "tpe" else 0.595)


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_gp_comes_nearer_to_the_front_than_random_search(new_lab, objectives):
    source = """
        def train(trial):
            *angles, far, wide = trial.config["x"]
            radius = 1 + 4 * (far - 0.3) ** 2 + 4 * (wide - 0.6) ** 2
            shares = [*angles, len(angles) - sum(angles)]
            return {str(k): radius * (1 + share) for k, share in enumerate(shares)}
        """
    names = list(map(str, range(objectives)))
    volumes = []
    for search in ("random", "gp"):
        settings = {"metric": names, "mode": ["min"] * objectives, "num_samples": 40}
        lab = new_lab().configure_source(source, {"x": [UNIT] * (objectives + 1)}, **settings)
        lab.run("--set", f"search={search}", cpus=1)
        front = [[each["metrics"][name] for name in names] for each in lab.best()["trials"]]
        volumes.append(
            moocore.hypervolume(front, ref=[2.2] * (objectives - 1) + [objectives + 0.2])
        )
    assert volumes[1] > 1.2 * volumes[0]


def test_save_and_retrain_take_a_trial_from_the_front(lab):
    table(lab, points((5, 1), (7, 3), (6, 9)), points((4, 2)), points((9, 8)), **TWO).run()
    assert "trials 0, 2" in lab.tune("best", lab.dir, "--save", "out", status=2).stderr
    assert "trials 0, 2" in lab.tune("retrain", lab.dir, "--to", "out", status=2).stderr
    for choice, step in [([], "2"), (["--iteration", 1], "1")]:
        assert not lab.tune("best", lab.dir, "--trial", 0, *choice, "--save", "out").stderr
        assert (lab.folder / "out/checkpoint/step").read_text() == step
    assert "not on the Pareto front" in lab.tune("best", lab.dir, "--trial", 1).stderr
    lab.tune("retrain", lab.dir, 0, "--to", "again")
    lab.tune("best", "again", "--save", "out")
    assert json.loads((lab.folder / "out/metrics.json").read_text())["size"] == 3
    lab.tune("retrain", lab.dir, 0, "--iteration", 1, "--to", "small")
    assert strict_json(lab.tune("best", "small", "--json").stdout)["metrics"]["size"] == 1


# Trial 1 is lucky in the search: in its score, and in its size.
LUCKY = """
    import random

    def train(trial):
        score, size = [(1, 1), (0.5, 12), (5, 9)][trial.config["x"]]
        if trial.id == 1:
            score, size = 9, 9.5
        return {"score": score + random.random() / 100, "size": size}
    """


def test_confirm_gives_the_front_of_the_means(lab):
    lab.configure_source(LUCKY, grid(0, 1, 2), **TWO).run()
    found = strict_json(lab.tune("confirm", lab.dir, "--json", "--seeds", 3).stdout)
    assert (found["winner"], found["front"], found["outdated"]) == (None, [2, 0], False)
    assert [each["metrics"]["size"]["mean"] for each in found["trials"]] == [9, 1, 12]
    assert "holds trials 2, 0, but not trial 1" in lab.tune("best", lab.dir).stdout
    named = strict_json(lab.tune("confirm", lab.dir, "--json", "--trial", "1,2").stdout)
    assert (named["winner"], len(named["trials"])) == (2, 2)
    assert "no one winner" in lab.tune("retrain", lab.dir, "--to", "out", status=2).stderr


def test_confirm_passes_over_a_winner_that_met_a_constraint_by_luck(lab):
    source = LUCKY.replace("(0.5, 12)", "(9, 12)")
    lab.configure_source(source, grid(0, 1, 2), constraints={"size": {"below": 10}}).run()
    assert lab.best()["trial"] == 1
    found = strict_json(lab.tune("confirm", lab.dir, "--json").stdout)
    assert (found["winner"], found["decided"]) == (2, True)
    assert "The means of trial 1 break the constraints" in found["verdict"]


def run_script(lab, lines, status=0, **options):
    """Prints those lines for x of 1 and 2."""
    words = [sys.executable, "-c", "import sys; print(sys.argv[1])", "\n".join(lines)]
    lab.configure({"script": words, **options}, grid(1, 2), None, **TWO)
    return lab.run(status=status, cpus=1)


@pytest.mark.parametrize(
    ("lines", "options", "sizes"),
    [
        (["score=0.1 size=3", "score=0.{x}5 size=4"], {}, [3, 4]),
        (["score: 0.1", "size: 3", "score: 0.{x}5", "size: 4"], {}, [3, 4]),
        (["size: 3", "score: 0.1", "size: 4", "score: 0.{x}5"], {}, [3, 4]),
        (["Model size: 3", "score: 0.1", "score: 0.{x}5"], {}, [3, 3]),
        (["score: 0.1", "score: 0.{x}5", "size: 4"], {}, [None, 4]),
        (["size: 3", "epoch 1 score 0.1", "epoch 2 score 0.{x}5"], {"iteration": "epoch"}, [3, 3]),
        (
            ["epoch 1 score 0.1", "epoch 2 score 0.{x}", "size: 3"],
            {"iteration": "epoch"},
            [None, 3],
        ),
    ],
)
def test_a_script_may_print_its_metrics_on_lines_of_their_own(lab, lines, options, sizes):
    run_script(lab, lines, **options)
    assert [row["metrics"].get("size") for row in lab.results()] == sizes * 2


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["score=0.{x} train size=3 val size=4"], "twice on a line"),
        (["score=0.1", "size=900KB", "score=0.{x}", "size=1.2MB"], "in changing units"),
        (["size=3", "score=0.1", "score=0.2", "size=4", "score=0.{x}"], "once for each"),
        (["size=99", "score=0.{x}", "size=3"], "once for each"),
        (["score=0.{x}", "p50 size: 1", "p99 size: 10"], "once for each"),
        (["score=0.1", "size=1", "score=0.2", "size=2", "score=0.{x}5"], "once for each"),
        (["score=0.1 size=900 us/item", "score=0.{x} size=1.2 ms/item"], "in changing units"),
        (["score=0.{x}", "size: 0:01:10"], "in several parts"),
        (["score=0.{x}", "size: 1m 05s"], "in several parts"),
    ],
)
def test_a_second_metric_with_two_readings_stops_the_run(lab, lines, complaint):
    assert complaint in run_script(lab, lines, status=1).stderr


def test_a_count_of_parameters_is_no_echo_of_the_settings(lab):
    words = ["printf", r"Total parameters: 1,2{x}0\nscore: 0.1\nscore: 0.{x}5\n"]
    lab.configure({"script": words}, grid(1, 2), None, **{**TWO, "metric": ["score", "parameters"]})
    lab.run()
    assert lab.metric("parameters") == [1210, 1220]


def test_the_live_view_shows_the_front(lab):
    lab.configure_source(GROWING, grid(0.1, 0.2, 0.3, 0.4, 0.5, 0.6), **TWO)
    (lab.folder / "hold").touch()
    terminal = Terminal(lab, *lab.run_command(cpus=1))
    assert "score" in terminal.await_text("front of 5 results of 5 trials", "size", "leading")
    (lab.folder / "hold").unlink()
    assert terminal.await_exit() == 0


def test_python_gives_the_front(lab):
    lab.python(
        script(
            """
            def train(trial):
                x = trial.config["x"]
                (trial.dir / "x").write_text(str(x))
                return {"score": -abs(x - 2), "size": x}

            results = run(train, {"x": tune.grid_search([0, 1, 2, 3])}, metric=("score", "size"),
                          mode=["max", "min"], constraints={"size": {"above": 1}})
            assert [each.trial for each in results.front()] == [2, 1]
            assert [each.feasible for each in results.trials] == [False, True, True, True]
            assert "2 on the Pareto front" in repr(results) and "size" in results._repr_html_()
            assert (results.front()[1].save("out") / "checkpoint/x").read_text() == "1"
            assert results.confirm(trials=[1, 3], seeds=2).trials[0].metrics["size"]["mean"] == 1
            assert results.retrain(trial=2).best().metrics["size"] == 2
            try:
                results.best()
            except tune.Error as error:
                assert "front()" in str(error)
            else:
                raise AssertionError
            """
        )
    )


def test_the_manuals_example_finds_the_front(lab):
    lines = lab.python(examples("objectives", "python")[0]).stdout.splitlines()
    assert len(lines) >= 4
    assert max(float(line.split()[1]) for line in lines) <= 40


def test_a_trial_that_diverges_after_its_first_result_is_not_taken_for_a_missing_metric(lab):
    source = """
    def train(trial):
        for score in (1, float("nan")):
            trial.report({"score": score, "cost": 0})
    """
    lab.configure_source(source, constraints={"cost": {"below": 1}}).run()
    assert lab.best()["training_iteration"] == 1


def test_a_retraining_goes_on_to_the_return_that_measures_a_constraint(lab):
    source = """
    def train(trial):
        for score in (1, 5, 2, 3):
            trial.report({"score": score})
        return {"score": 5, "size": 1}
    """
    lab.configure_source(source, constraints={"size": {"below": 2}}).run()
    assert lab.best()["training_iteration"] == 2
    lab.tune("retrain", lab.dir, "--to", "again")
    lab.dir = lab.folder / "again"
    assert lab.trials("summary") == [{"score": 5, "size": 1}]
