"""`tune best --top` and `tune confirm`."""

import json
import signal
import statistics

import pytest
from harness import strict_json, wait_for
from populations import UNIT, population

# Trial 0 is lucky in the search, whose trials have ids below 6, and trial 1 is truly the best.
LUCKY = """
    import random

    def train(trial):
        true = [1.0, 5.0, 4.0, 0.0, -9.0, -20.0][trial.config["x"]]
        luck = 100 if trial.id == 0 else 0
        while trial.id >= 8 and os.path.exists("hold"):
            open("held", "w").close()
            time.sleep(0.01)
        for step in range(3):
            noise = random.Random(trial.seed + trial.config["x"]).gauss(0, 0.05)
            sign = trial.config.get("sign", 1)
            trial.report({"score": sign * (true + luck + noise - abs(step - 1)), "seed": trial.seed,
                          "id": trial.id})
    """
GRID = {"x": {"grid_search": list(range(6))}}


def confirm(lab, *arguments, status=0):
    return strict_json(lab.tune("confirm", lab.dir, "--json", *arguments, status=status).stdout)


def runs_of(lab):
    return strict_json(lab.tune("status", lab.dir / "confirm", "--json").stdout)["trials"]


def test_top_gives_each_trials_best_with_the_fields_of_best(lab):
    lab.configure_source(LUCKY, GRID).run()
    top = lab.best("--top", 3)["trials"]
    assert [(each["trial"], each["training_iteration"]) for each in top] == [(0, 2), (1, 2), (2, 2)]
    assert top[0] == lab.best()
    assert top[2] == lab.best("--trial", 2)
    assert len(lab.best("--top", 99)["trials"]) == 6
    assert lab.best("--top", 1, "--scope", "last")["trials"][0]["training_iteration"] == 3
    assert len(lab.tune("best", lab.dir, "--top", 2).stdout.splitlines()) == 3
    lab.tune("best", lab.dir, "--top", 0, status=2)


@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_the_lucky_trial_loses_on_the_same_fresh_seeds(lab, mode, sign):
    lab.configure_source(LUCKY, {**GRID, "sign": sign}, mode=mode).run()
    journal = (lab.dir / "journal.jsonl").read_bytes()
    outcome = confirm(lab, "--cpus", 1)
    assert (outcome["winner"], outcome["decided"]) == (1, True)
    assert [each["trial"] for each in outcome["trials"]] == [1, 2, 0, 3, 4]
    first, *_, last = outcome["trials"]
    assert (first["runs"], first["config"]["x"]) == (5, 1)
    assert first["mean"] == pytest.approx(5 * sign, abs=0.15)
    assert first["standard_error"] == pytest.approx(statistics.stdev(first["scores"]) / 5**0.5)
    assert last["runs"] == 2

    runs = runs_of(lab)
    assert len(runs) < 20
    assert {run["training_iteration"] for run in runs} == {2}
    seeds = [[run["metrics"]["seed"] for run in runs if run["rerun_of"] == n] for n in (1, 2)]
    assert seeds[0] == seeds[1]
    assert len({*seeds[0], *lab.metric("seed")}) == 5 + 6
    assert len({*(run["metrics"]["id"] for run in runs), *lab.metric("id")}) == len(runs) + 6

    assert (lab.dir / "journal.jsonl").read_bytes() == journal
    assert lab.best()["confirmation"] == outcome
    for command in ("best", "status"):
        assert "Trial 1 wins" in lab.tune(command, lab.dir).stdout
    lab.tune("retrain", lab.dir, "--to", "final")
    assert json.loads(lab.tune("best", "final", "--json").stdout)["config"]["x"] == 1


def test_equal_finalists_cannot_be_told_apart_and_none_is_scored_by_its_best(lab):
    source = """
        import random

        def train(trial):
            luck = random.Random(f"{trial.seed} {trial.config}")
            scores = []
            for _ in range(30):
                scores.append(luck.gauss(0, 1))
                trial.report({"score": scores[-1]})
            return {"score": max(scores)}
        """
    lab.configure_source(source, {"x": UNIT}, num_samples=12).run()
    assert "tune confirm" in lab.tune("best", lab.dir).stdout
    outcome = confirm(lab, "--seeds", 10)
    assert not outcome["decided"]
    assert "cannot be told from" in outcome["verdict"]
    assert min(each["search_score"] for each in outcome["trials"]) > 2
    assert abs(statistics.mean(s for each in outcome["trials"] for s in each["scores"])) < 0.5


@pytest.mark.parametrize("error", [0, 1e-15, 1e-7])
def test_a_best_score_that_is_worked_out_again_is_still_that_results(lab, error):
    source = f"""
        def train(trial):
            peak = 0.7654321 + trial.config["x"] / 100
            for score in (0.1, peak, 0.3):
                trial.report({{"score": score}})
            return {{"score": peak * (1 + {error} * (trial.id % 2))}}
        """
    lab.configure_source(source, {"x": {"grid_search": [0, 1]}}).run()
    trials = confirm(lab, "--seeds", 2)["trials"]
    assert [each["training_iteration"] for each in trials] == [2, 2]
    assert [each["mean"] for each in trials] == pytest.approx([0.7754321, 0.7654321])


def test_a_run_that_stops_early_by_itself_is_scored_by_the_best_that_it_returns(lab):
    source = """
        def train(trial):
            curve = [0.1, 0.2, 0.3, 0.8, 0.4] if trial.id == 0 else [0.7, 0.2]
            for score in curve:
                trial.report({"score": score})
            return {"score": max(curve)}
        """
    lab.configure_source(source).run()
    assert confirm(lab, "--seeds", 2)["trials"][0]["scores"] == [0.7, 0.7]


def test_a_finalist_whose_best_was_its_last_is_not_the_only_one_scored_by_its_best(lab):
    source = """
        def train(trial):
            in_search = [[0.1, 0.2, 0.5], [0.1, 0.6, 0.2]][trial.config["x"]]
            curve = in_search if trial.id < 2 else [0.9, 0.4, 0.3]
            for score in curve:
                trial.report({"score": score})
            return {"score": max(curve)}
        """
    lab.configure_source(source, {"x": {"grid_search": [0, 1]}}).run()
    trials = confirm(lab, "--seeds", 2)["trials"]
    assert [(each["trial"], each["mean"]) for each in trials] == [(1, 0.4), (0, 0.3)]


def test_a_script_that_prints_its_latency_last_may_take_longer_on_another_seed(lab):
    (lab.folder / "train.sh").write_text(
        "for epoch in $(seq $((2 + $1))); do echo score=$epoch; done; echo latency=1"
    )
    script = {"script": ["sh", "train.sh", "{trial_id}"]}
    lab.configure(script, {}, None, constraints={"latency": {"below": 5}}).run()
    assert confirm(lab, "--seeds", 2)["trials"][0]["scores"] == [3, 4]


def test_a_function_that_stops_by_its_own_rule_is_scored_by_what_it_returns(lab):
    source = """
        def train(trial):
            epochs = 2 if trial.id < 2 else 4
            for _ in range(epochs):
                trial.report({"loss": 1})
            return {"score": trial.config["x"] + epochs}
        """
    lab.configure_source(source, {"x": {"grid_search": [0, 1]}}).run()
    outcome = confirm(lab, "--seeds", 2)
    assert [each["scores"] for each in outcome["trials"]] == [[5, 5], [4, 4]]
    assert not outcome["decided"]
    assert "every seed gave the same scores" in outcome["verdict"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_it_resumes_to_the_same_outcome(new_lab, ending):
    whole, lab = (new_lab().configure_source(LUCKY, GRID) for _ in range(2))
    whole.run()
    lab.run()
    (lab.folder / "hold").touch()
    process = lab.spawn(lab.build / "bin/tune", "confirm", lab.dir, "--cpus", 1)
    wait_for((lab.folder / "held").exists)
    process.send_signal(ending)
    lab.finish(process, 130 if ending == signal.SIGINT else -ending)
    assert "not finished" in lab.tune("best", lab.dir).stdout
    assert "not finished" in lab.tune("retrain", lab.dir, "--to", "final", status=2).stderr
    (lab.folder / "hold").unlink()
    assert confirm(lab, "--cpus", 4) == confirm(whole, "--cpus", 1)
    assert [run["training_iteration"] for run in runs_of(lab)[:2]] == [2, 2]


def test_more_seeds_or_finalists_add_only_their_own_runs(lab):
    lab.configure_source(LUCKY, GRID).run()
    confirm(lab, "--top", 2, "--seeds", 2)
    assert confirm(lab, "--top", 2, "--seeds", 3)["trials"][0]["runs"] == 3
    assert len(runs_of(lab)) == 6
    assert confirm(lab, "--top", 3, "--seeds", 2)["winner"] == 1
    assert [run["rerun_of"] for run in runs_of(lab)[6:]] == [2, 2]


def test_a_search_that_has_a_new_best_outdates_it(lab):
    source = "def train(trial): return {'score': trial.config['x']}"
    lab.configure_source(source, {"x": UNIT}, num_samples=2).run()
    confirm(lab, "--seeds", 1)
    lab.resume("--set", "num_samples=30")
    assert lab.best()["confirmation"]["outdated"]
    assert f"trial {lab.best()['trial']}," in lab.tune("retrain", lab.dir, "--to", "final").stderr


def test_under_scope_last_a_pruned_trial_is_no_finalist(lab):
    scheduler = {"type": "asha", "max_t": 9}
    lab.configure("walk", {"x": UNIT}, num_samples=9, scheduler=scheduler, scope="last").run()
    complete = {each["id"] for each in lab.trials() if each["training_iteration"] == 9}
    assert len(complete) < 9
    assert {each["trial"] for each in confirm(lab, "--top", 9, "--seeds", 1)["trials"]} == complete


def test_a_repeated_config_is_one_finalist(lab):
    lab.configure_source(LUCKY, {"x": {"grid_search": [1, 2]}}, num_samples=4).run()
    assert [each["config"]["x"] for each in confirm(lab, "--seeds", 2)["trials"]] == [1, 2]


def test_a_failed_run_is_told_and_can_be_retried(lab):
    source = """
        def train(trial):
            assert not (trial.id == 2 and os.path.exists("broken")), "no luck"
            return {"score": trial.config["x"]}
        """
    lab.configure_source(source, {"x": {"grid_search": [2, 1]}}).run()
    (lab.folder / "broken").touch()
    outcome = confirm(lab, "--seeds", 3, status=1)
    assert (outcome["winner"], outcome["trials"][0]["scores"]) == (0, [None, 2, 2])
    (lab.folder / "broken").unlink()
    assert confirm(lab, "--retry-errored")["trials"][0]["scores"] == [2, 2, 2]


def test_a_pbt_winner_is_confirmed_by_its_schedule(lab):
    population(lab, {"luck": 0}, {"x": UNIT}, steps=10, synch=True).run()
    best = lab.best()
    assert len(best["schedule"]) > 1
    outcome = confirm(lab, "--top", 2, "--seeds", 2)
    assert outcome["trials"][0]["scores"] == [pytest.approx(best["metrics"]["score"])] * 2


def test_what_it_cannot_do_is_refused_and_a_damaged_one_hides_no_result(lab):
    lab.configure_source(LUCKY, GRID).run()
    for wrong in (["--top", 0], ["--seeds", 0], ["--set", "param_space.x=1"], ["--set", "nope=1"]):
        lab.tune("confirm", lab.dir, *wrong, status=2)
    assert not (lab.dir / "confirm").exists()
    confirm(lab, "--seeds", 1)
    lab.tune("confirm", lab.dir / "confirm", status=2)
    (lab.dir / "confirm/journal.jsonl").write_text("nonsense\n")
    assert "cannot be read" in lab.tune("best", lab.dir).stderr


def test_from_python_with_a_closure(lab):
    lab.python(
        """
        import json, random, tune

        offset = 10

        def train(trial):
            trial.track(lambda folder: (folder / "state").write_text("s"), lambda folder: None)
            rows = {"part": 1, "all": 2}[trial.config["data"]["rows"]]
            trial.report({"loss": trial.config["f"](offset) * rows + random.random()})

        space = {"f": tune.grid_search([abs, lambda x: 2 * x]),
                 "data": {"rows": "part", "kept": (1, 2)}}
        results = tune.run(train, param_space=space, metric="loss", mode="min", dir="experiment")
        assert [each.trial for each in results.top(5)] == [0, 1]
        outcome = results.confirm(seeds=3)
        assert (outcome.winner, outcome.decided, outcome.trials[0].config["f"]) == (0, True, abs)

        final = results.retrain(param_space={"data": {"rows": "all"}})
        assert final.dir.name == "experiment-retrain"
        assert final.best().config == {"f": abs, "data": {"rows": "all", "kept": (1, 2)}}
        assert abs(final.best().metrics["loss"] - results.best().metrics["loss"] - 10) < 1e-9
        assert tune.open("experiment").retrain("again", trial=1).best().metrics["loss"] > 20
        folder = results.top(2)[1].save("second")
        assert json.loads((folder / "metrics.json").read_text())["loss"] > 20
        for wrong in ({"param_space": {"f": min}}, {"trial": 7}, {"to": "experiment"}):
            try:
                results.retrain(**wrong)
            except tune.Error:
                continue
            raise AssertionError(wrong)
        """
    )
