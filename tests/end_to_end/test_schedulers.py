"""Schedulers and metrics, through the real controller."""

import json

import pytest


@pytest.mark.parametrize("scheduler", ["asha", "median"])
def test_trials_stop_where_they_do_under_ray_tune(new_lab, reference_data, scheduler):
    cases = json.loads((reference_data / "schedulers" / f"{scheduler}.json").read_text())["cases"]
    assert cases
    for case in cases:
        settings = dict(case["settings"])
        mode = settings.pop("mode")
        params = {"curve": {"grid_search": case["curves"]}}
        lab = new_lab().configure(
            "walk", params, mode=mode, scheduler={"type": scheduler, **settings}
        )
        lab.run(cpus=1)
        assert lab.trials("training_iteration") == case["stopped_at"], case["settings"]


@pytest.mark.parametrize(("mode", "winner"), [("max", 0), ("min", -2)])
def test_nan_and_infinity_are_never_best_and_pass_no_rung(lab, mode, winner):
    curves = [[value] * 4 for value in ("NaN", 0, -2, "Infinity", "NaN", "-Infinity")]
    asha = {"type": "asha", "max_t": 4, "reduction_factor": 2}
    lab.configure("walk", {"curve": {"grid_search": curves}}, mode=mode, scheduler=asha).run(cpus=1)
    iterations = lab.trials("training_iteration")
    assert (iterations[:2], iterations[3:]) == ([1, 4], [1, 1, 1])
    assert lab.best()["metrics"]["score"] == winner
    assert lab.results()[0]["metrics"]["score"] == "NaN"


def test_with_only_nan_there_is_no_best(lab):
    lab.configure("walk", {"curve": ["NaN", None]}).run()
    assert "can be ranked" in lab.tune("best", lab.dir, status=1).stderr


def test_a_metric_that_comes_every_fifth_step_works(lab):
    params = {"x": {"grid_search": [9, 0, 18]}, "score_every": 5, "steps": 10}
    asha = {"type": "asha", "max_t": 10, "reduction_factor": 2}
    finished = lab.configure("walk", params, scheduler=asha).run("--quiet", cpus=1)
    assert lab.trials("training_iteration") == [10, 5, 10]
    assert finished.stderr == ""


@pytest.mark.parametrize(("metric", "steps"), [("scroe", 3), ("scroe", 10**9), ("accuracy", 3)])
def test_a_misspelt_metric_fails_early_and_lists_the_names_reported(lab, metric, steps):
    lab.configure("walk", {"steps": steps}, metric=metric, num_samples=1000)
    message = lab.run(status=1).stderr
    assert f'no trial has reported a number for "{metric}"' in message
    assert '"pid", "position", "score", "t"' in message
    assert len(lab.trials()) <= 5
    assert "add --set KEY=VALUE, or edit its file and use `tune run`" in message
    corrected = lab.resume(
        "--set", "metric=score", "--set", "num_samples=6", "--set", "stop.training_iteration=3"
    )
    assert f'metric: "{metric}" -> "score"' in corrected.stderr
    assert lab.best()["metrics"]["score"] > 0


def test_a_metric_that_only_summaries_had_cannot_be_changed_on_a_resume(lab):
    source = """
        def train(trial):
            trial.report({"loss": 1})
            return {"score": 1}
        """
    lab.configure_source(source).run()
    assert "another experiment" in lab.resume("--set", "metric=loss", status=2).stderr


def test_a_stop_condition_that_never_comes_is_warned_of(lab):
    warned = lab.configure("walk", {"steps": 20}, stop={"diverged": 1}).run("--quiet").stderr
    assert 'no trial has reported a number for "diverged"' in warned


def test_bad_trials_stop_when_results_come_only_between_the_rungs(lab):
    curves = [[5, 5, 5], [1, 9, 9], [9, 1, 9], [9, 9, 9]]
    asha = {"type": "asha", "time_attr": "t", "max_t": 15, "reduction_factor": 3}
    lab.configure("walk", {"curve": {"grid_search": curves}, "t_per_step": 5}, scheduler=asha).run(
        cpus=1
    )
    assert lab.trials("training_iteration") == [3, 1, 2, 3]


def test_stop_takes_any_metric_from_either_side(lab):
    curves = [[3, 4, 5, 6], [3, 1, 0, 0], [3, 3, 3, 3]]
    lab.configure(
        "walk", {"curve": {"grid_search": curves}}, stop={"score": {"below": 1}, "t": 3}
    ).run()
    assert lab.trials("training_iteration") == [3, 2, 3]


def promotion(lab, xs, **settings):
    scheduler = {"type": "asha", "promotion": True, "reduction_factor": 3, "max_t": 27}
    params = {"curve": {"grid_search": [[x] * 27 for x in xs]}, "track": True, "log_steps": True}
    return lab.configure("walk", params, scheduler=scheduler, **settings)


@pytest.mark.parametrize("cpus", [1, 4])
@pytest.mark.parametrize("xs", [range(27), range(26, -1, -1)])
def test_promotion_lets_a_third_go_on_at_each_rung_from_checkpoints(lab, xs, cpus):
    promotion(lab, xs).run(cpus=cpus)
    ends = lab.trials("training_iteration")
    reached = [sum(end >= rung for end in ends) for rung in (1, 3, 9, 27)]
    # On several slots the best may come after the last place has gone, and gets one more.
    assert reached == pytest.approx([27, 9, 3, 1], abs=0 if cpus == 1 else 1)
    assert ends[list(xs).index(26)] == 27
    for trial, end in enumerate(ends):
        assert (lab.trial_dir(trial) / "steps").read_text().split() == [
            str(step + 1) for step in range(end)
        ]


def test_more_trials_open_places_for_those_that_were_passed_over(lab):
    scheduler = {"type": "asha", "promotion": True, "reduction_factor": 2, "max_t": 2}
    search = {"points_to_evaluate": [{"x": 9}, {"x": 8}]}
    params = {"x": {"choice": [9, 8] + [0] * 1000}, "track": True}
    lab.configure("walk", params, scheduler=scheduler, search=search, num_samples=2).run(cpus=1)
    assert lab.trials("training_iteration") == [2, 1]
    lab.resume("--set", "num_samples=4")
    assert lab.trials("training_iteration") == [2, 2, 1, 1]


def test_resuming_a_run_that_never_had_its_metric_is_no_success(lab):
    lab.configure("walk", {"steps": 2}, metric="scoer").run(status=1)
    assert "--set metric=NAME" in lab.resume(status=1).stderr
    assert "Best: score" in lab.resume("--set", "metric=score").stdout


def test_a_run_with_no_best_result_says_so(lab):
    assert (
        "always null, NaN or infinite"
        in lab.configure("walk", {"curve": [None, "NaN"]}).run().stderr
    )
