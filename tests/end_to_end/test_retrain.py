"""`tune retrain`."""

import json
import sys
from pathlib import Path

import pytest
from harness import Lab, strict_json, wait_for
from populations import EITHER_WAY, UNIT, exploits, population

# Its state depends on every config, draw, id and iteration on the way.
WANDER = """
    import json, random

    def train(trial):
        state = {"score": random.random(), "data": []}
        trial.track(lambda folder: (folder / "state").write_text(json.dumps(state)),
                    lambda folder: state.update(json.loads((folder / "state").read_text())))
        while trial.iteration < 12:
            time.sleep(trial.config.get("step_s", 0) * (1 + trial.id))
            rise = trial.config["x"] + random.random() / (1 + trial.id + trial.iteration)
            state["score"] += rise if trial.iteration < 9 else -1
            state["data"].append(trial.config["data"])
            trial.report(state if trial.config["data"] != "blind" else {"data": state["data"]})
    """
ASHA = {"type": "asha", "max_t": 12}


def search(lab, scheduler, **params):
    space = {"x": UNIT, "data": "part", **params}
    lab.configure_source(WANDER, space, num_samples=4, scheduler=scheduler).run(cpus=4)
    return lab


def pbt(synch):
    options = {"perturbation_interval": 2, "quantile_fraction": 0.5, "synch": synch}
    return {"type": "pbt", "hyperparam_mutations": {"x": UNIT}, **options}


def retrain(lab, *arguments, status=0):
    final = Lab(lab.folder, lab.build)
    final.dir = lab.folder / "final"
    final.printed = lab.tune("retrain", lab.dir, *arguments, "--to", final.dir, status=status)
    return final


@pytest.mark.parametrize("scheduler", [ASHA, {**ASHA, "promotion": True}, pbt(True), pbt(False)])
def test_with_nothing_changed_it_meets_the_winner_exactly(lab, scheduler):
    best = search(lab, scheduler, step_s=0.005).best()
    final = retrain(lab)
    again = final.best()
    assert (again["metrics"], again["config"]) == (best["metrics"], best["config"])
    assert json.loads(Path(again["checkpoint"], "state").read_text()) == best["metrics"]
    assert final.trials("status") == ["TERMINATED"]
    assert "tune:" not in final.printed.stderr
    assert "as in the experiment" in lab.tune("replay", final.dir, 0).stdout


@EITHER_WAY
def test_a_changed_parameter_reaches_every_stretch(lab, synch):
    search(lab, pbt(synch), step_s=0.005)
    trial = exploits(lab)[0]["after"]["trial"]
    best = lab.best("--trial", trial)
    final = retrain(lab, trial, "--set", "param_space.data=all")
    again = final.best()
    assert again["metrics"] == {**best["metrics"], "data": ["all"] * len(best["metrics"]["data"])}
    assert [each["config"] for each in again.get("schedule", [])] == [
        {**each["config"], "data": "all"} for each in best.get("schedule", [])
    ]


def test_it_need_not_report_the_metric_and_can_be_saved_and_extended(lab):
    search(lab, ASHA)
    final = retrain(lab, "--set", "param_space.data=blind")
    assert final.best("--save", "model")["metrics"] == {"data": ["blind"] * 9}
    assert (lab.folder / "model/checkpoint/state").exists()
    final.resume("--set", "stop.training_iteration=11")
    assert final.best()["training_iteration"] == 11


def test_a_killed_one_resumes_with_the_same_command(lab):
    best = search(lab, pbt(True), step_s=0.02).best()
    journal = lab.folder / "final/journal.jsonl"
    process = lab.spawn(lab.build / "bin/tune", "retrain", lab.dir, "--to", "final")
    wait_for(lambda: journal.exists() and "trial_exploited" in journal.read_text())
    process.kill()
    process.communicate()
    assert retrain(lab).best()["metrics"] == best["metrics"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("param_space.dta=all", 'Did you mean "data"?'),
        ('param_space={"data": "all"}', "would drop the tuned values"),
        ('param_space.x={"uniform": [0, 1]}', "searches nothing"),
        ("scheduler.max_t=3", "would change nothing"),
        ("resources_per_trial.cpu=100000", "CPU"),
    ],
)
def test_a_slip_is_refused_and_leaves_nothing(lab, change, words):
    final = retrain(search(lab, ASHA), "--set", change, status=2)
    assert words in final.printed.stderr
    assert not final.dir.exists()


def test_it_takes_over_no_other_experiment(lab):
    retrain(search(lab, ASHA))
    before = lab.files()
    assert "another experiment" in lab.tune("retrain", lab.dir, "--to", lab.dir, status=2).stderr
    assert lab.files() == before
    retrain(lab, "--set", "param_space.data=all", status=2)


@pytest.mark.parametrize("curve", [[1, 3, 2], [1, 2, 3]])
def test_files_in_the_trials_folder_are_saved_only_if_it_ended_by_itself_there(lab, curve):
    source = """
        def train(trial):
            for score in trial.config["curve"]:
                (trial.dir / "model.txt").write_text(str(score))
                trial.report({"score": score})
        """
    lab.configure_source(source, {"curve": curve}).run()
    final = retrain(lab)
    is_last = curve[-1] == 3
    assert ("trained on, so it was stopped" in final.printed.stderr) != is_last
    for each in (lab, final):
        each.tune("best", each.dir, "--save", "model", status=0 if is_last else 1)
    saved = {file.name: file.read_text() for file in lab.folder.glob("model/checkpoint/*")}
    assert saved == ({"model.txt": "3"} if is_last else {})


def test_a_fit_that_reports_nothing_can_be_saved(lab):
    source = """
        def train(trial):
            (trial.dir / "model.txt").write_text(trial.config["data"])
            return {"score": 1} if trial.config["data"] == "part" else None
        """
    lab.configure_source(source, {"data": "part"}).run()
    retrain(lab, "--set", "param_space.data=all").best("--save", "model")
    assert (lab.folder / "model/checkpoint/model.txt").read_text() == "all"


@pytest.mark.parametrize(("ending", "words"), [("1 / 0", "failed"), ("float('nan')", "diverged")])
def test_one_that_fails_or_diverges_is_not_shipped(lab, ending, words):
    source = f"""
        def train(trial):
            trial.track(lambda folder: None, lambda folder: None)
            trial.report({{"score": 1}})
            trial.report({{"score": 2 if trial.config["data"] == "part" else {ending}}})
        """
    lab.configure_source(source, {"data": "part"}).run()
    final = retrain(lab, "--set", "param_space.data=all", status=1)
    assert words in final.tune("best", final.dir, "--save", "model", status=1).stderr


@pytest.mark.parametrize(
    ("settings", "changes"),
    [({"constraints": {"latency": {"below": 5}}}, []), ({}, ["--set", "stop=null"]), ({}, [])],
)
def test_a_function_that_goes_back_to_its_best_weights_ships_those(lab, settings, changes):
    source = """
        def train(trial):
            def save(folder):
                (folder / "epoch").write_text(str(epoch))

            trial.track(save, lambda folder: None)
            for epoch, score in enumerate([0.5, 0.9, 0.7, 0.6], 1):
                trial.report({"score": score})
            epoch = 2
            return {"score": 0.9, "latency": 1}
        """
    lab.configure_source(source, **settings).run()
    best = retrain(lab, *changes).best()
    assert best["metrics"]["score"] == 0.9
    assert Path(best["checkpoint"], "epoch").read_text() == "2"


def test_a_slip_in_a_short_name_is_refused(lab):
    lab.configure_source('def train(trial): trial.report({"score": 1})', {"lr": 0.1}).run()
    final = retrain(lab, "--set", "param_space.lrr=1", status=2)
    assert 'Did you mean "lr"?' in final.printed.stderr


@pytest.mark.unsanitized
def test_lightgbms_own_early_stopping_still_picks_the_model(lab):
    source = """
        import lightgbm, numpy, tune.lightgbm

        def train(trial):
            x = numpy.random.default_rng(0).normal(size=(400, 3))
            y = x[:, 0] + numpy.random.default_rng(1).normal(size=400)
            callbacks = [lightgbm.early_stopping(10), tune.lightgbm.callback(trial)]
            model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x[:200], y[:200]), 200,
                                   [lightgbm.Dataset(x[200:], y[200:])], callbacks=callbacks)
            return {"score": -model.best_score["valid_0"]["l2"], "trees": model.num_trees()}
        """
    lab.configure_source(source).run()
    assert lab.trials("summary")[0]["trees"] == lab.trials("training_iteration")[0] - 10
    assert retrain(lab).trials("summary") == lab.trials("summary")


def test_a_function_that_stopped_early_trains_no_longer_without_its_validation(lab):
    source = """
        def train(trial):
            for _ in range(3 if trial.config["data"] == "part" else 50):
                trial.report({})
            return {"score": 1}
        """
    lab.configure_source(source, {"data": "part"}).run()
    assert retrain(lab, "--set", "param_space.data=all").trials("training_iteration") == [3]


def test_a_worker_is_told_the_ids_of_the_ancestors(lab):
    population(lab, {"luck": 1, "trace": True}, {"x": UNIT}, synch=True).run()
    assert retrain(lab).best()["metrics"]["path"] == lab.best()["metrics"]["path"]


SCRIPT = """
import json, pathlib, sys
x, data, until = float(sys.argv[1]), sys.argv[2], int(sys.argv[3])
file = pathlib.Path(sys.argv[4], "state") if sys.argv[4:] else None
done = json.loads(file.read_text()) if file and file.exists() else []
while len(done) < until:
    done.append([x, data])
    if data != "all":
        print("score:", sum(x for x, _ in done) if file else x * until - abs(len(done) - 2))
if file:
    file.write_text(json.dumps(done))
"""


def script(lab, *words, **settings):
    (lab.folder / "train.py").write_text(SCRIPT)
    trainable = {"script": [sys.executable, "train.py", "{x}", "{data}", "{until}", *words]}
    lab.configure(trainable, {"x": UNIT, "data": "part"}, None, num_samples=4, **settings).run()
    return lab


def test_a_script_keeps_the_end_that_its_schedule_was_tuned_for(lab):
    best = script(lab, scheduler={"type": "asha", "max_t": 5}).best()
    assert retrain(lab).best()["metrics"] == best["metrics"]
    refused = lab.tune("retrain", lab.dir, "--to", "b", "--set", "param_space.rows=9", status=2)
    assert "none of the script's arguments" in refused.stderr


def test_a_saving_script_that_prints_no_metric_trains_the_whole_schedule(lab):
    script(lab, "{checkpoint_dir}", scheduler=pbt(True), stop={"training_iteration": 8})
    trained = json.loads(Path(lab.best()["checkpoint"], "state").read_text())
    assert len({x for x, _ in trained}) > 1
    again = retrain(lab, "--set", "param_space.data=all").best()
    assert json.loads(Path(again["checkpoint"], "state").read_text()) == [
        [x, "all"] for x, _ in trained
    ]


def test_a_script_that_saves_at_its_end_and_prints_no_metric_keeps_its_state(lab):
    words = ["sh", "-c", 'echo $0 >$1/model; [ $0 = all ] || echo "score: 1"']
    trainable = {"script": [*words, "{data}", "{checkpoint_dir}"]}
    lab.configure(trainable, {"data": "part"}, None).run()
    again = retrain(lab, "--set", "param_space.data=all").best()
    assert Path(again["checkpoint"], "model").read_text() == "all\n"


@pytest.mark.unsanitized
def test_boosting_without_a_validation_set_stops_at_the_best_round(lab):
    source = """
        import lightgbm, numpy, tune.lightgbm

        def train(trial):
            x = numpy.random.default_rng(0).normal(size=(400, 3))
            y = x[:, 0] + numpy.random.default_rng(1).normal(size=400)
            rows = 400 if trial.config["data"] == "all" else 200
            valid = [lightgbm.Dataset(x[rows:], y[rows:])] if rows < 400 else []
            model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(x[:rows], y[:rows]), 200,
                                   valid, callbacks=[tune.lightgbm.callback(trial)])
            return {"trees": model.num_trees()}
        """
    lab.configure_source(source, {"data": "part"}, metric="valid_0/l2", mode="min").run()
    assert lab.best()["training_iteration"] < 100
    final = retrain(lab, "--set", "param_space.data=all")
    assert final.trials("summary") == [{"trees": lab.best()["training_iteration"]}]


def test_all_three_work_where_a_program_had_its_own_scheduler_and_trainable(lab):
    lab.finish(lab.spawn(lab.build / "tests/embedded"))
    lab.dir = lab.folder / "tune_results/experiment"
    assert "as in the experiment" in lab.tune("replay", lab.dir, 3).stdout
    assert strict_json(lab.tune("confirm", lab.dir, "--json").stdout)["winner"] == 3
    assert retrain(lab).best()["metrics"] == {"loss": 0}
