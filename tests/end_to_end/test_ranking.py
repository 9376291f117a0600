"""Which result is the best."""

from pathlib import Path

import pytest
from loops import EACH_LANGUAGE, loop


def curves(lab, *each, **settings):
    return lab.configure("walk", {"curve": {"grid_search": each}, "track": True}, **settings)


def winner(lab, *arguments):
    best = lab.best(*arguments)
    return best["trial"], best["training_iteration"], best["metrics"]["score"]


def test_the_last_scope_ranks_complete_trials_and_the_summary_shows_both_winners(lab):
    asha = {"type": "asha", "max_t": 3, "reduction_factor": 2}
    told = curves(lab, [9, 6, 5], [8, 8, 8], [10, 7, 6], scheduler=asha).run(cpus=1).stdout
    assert lab.trials("end_reason") == ["max_t", "scheduler", "max_t"]
    assert (winner(lab), winner(lab, "--scope", "last")) == ((2, 1, 10), (2, 3, 6))
    assert "--scope" not in told
    lab.dir = lab.folder / "other"
    told = curves(lab, [9, 6, 7], [8, 8, 8], [10, 7, 6], scheduler=asha).run(cpus=1).stdout
    assert winner(lab, "--scope", "last") == (0, 3, 7)
    assert "Of the final results (--scope last): score 7" in told


def test_the_last_scope_falls_back_on_pruned_trials_where_none_is_complete(lab):
    asha = {"type": "asha", "reduction_factor": 2}
    curves(lab, [5, "NaN"], [4, 9], scheduler=asha).run(cpus=1)
    assert winner(lab, "--scope", "last") == (1, 1, 4)


def test_the_configs_scope_ranks_last_evaluations_and_keeps_the_winners_checkpoint(lab):
    each = [[9, 1, None], [2, 5, None, None], [3, None, 4]]
    curves(lab, *each, scope="last", checkpoint={"num_to_keep": 0}).run(cpus=1)
    assert (winner(lab), winner(lab, "--scope", "all")) == ((1, 2, 5), (0, 1, 9))
    best = lab.best()
    saved = Path(best["checkpoint"], "walk/position").read_text()
    assert int(saved) == best["metrics"]["position"]


@pytest.mark.parametrize("scope", ["all", "last"])
def test_a_searcher_follows_the_configs_scope(lab, scope):
    (lab.folder / "train.py").write_text(
        "def train(trial):\n"
        "    trial.report({'score': 10 + trial.config['x']})\n"
        "    trial.report({'score': -trial.config['x']})\n"
    )
    params = {"x": {"uniform": [0, 1]}}
    trainable = {"python": "train.py:train"}
    lab.configure(trainable, params, None, num_samples=30, search="tpe", scope=scope).run(cpus=1)
    later = sorted(config["x"] for config in lab.trials("config")[15:])
    assert later[7] == pytest.approx(1 if scope == "all" else 0, abs=0.25)


@EACH_LANGUAGE
def test_a_summary_that_holds_the_metric_is_the_trials_score(lab, language):
    summaries = [{"score": 2}, {"score": 3, "note": "kept"}, {"score": "NaN"}]
    loop(lab, language, "finishes", {"summary": {"grid_search": summaries}}).run()
    assert min(lab.metric("score")) > 3
    assert lab.trials("summary") == summaries
    assert winner(lab) == winner(lab, "--scope", "last") == (1, 4, 3)
    assert lab.best()["checkpoint"] == lab.trials("checkpoint")[1]


def test_a_model_in_a_returned_dict_fails_nothing(lab):
    (lab.folder / "train.py").write_text(
        "def train(trial):\n"
        "    trial.report({'score': 1})\n"
        "    return {'model': object(), 'test': 0.5}\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None).run()
    assert lab.trials("summary") == [{"model": "<object>", "test": 0.5}]


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_score_that_is_not_finite_is_never_the_best(new_lab, mode):
    lab = curves(new_lab(), ["Infinity"], ["-Infinity"], [1], mode=mode)
    lab.run()
    assert winner(lab) == (2, 1, 1)
    lab = curves(new_lab(), ["Infinity"], ["-Infinity"], mode=mode)
    assert "there is no best result" in lab.run(status=1).stderr
    lab.tune("best", lab.dir, status=1)


@pytest.mark.parametrize("value", ["0.93", [0.93], {"mean": 0.93}], ids=str)
def test_a_metric_that_is_not_one_number_fails_its_trial(lab, value):
    curves(lab, [value], [0.5]).run(status=1)
    assert 'for the metric "score", which must be one number' in lab.trials("error")[0]


@EACH_LANGUAGE
def test_making_a_cached_value_is_not_on_the_trials_clock(lab, language):
    loop(lab, language, "loads_slowly").run()
    assert lab.trials("time_total_s")[0] < lab.status()["elapsed_s"] - 1


@pytest.mark.parametrize("promotion", [False, True])
def test_asha_compares_trials_that_report_at_different_steps_at_equal_time(lab, promotion):
    def trial(t_per_step, slope):
        curve = [slope * t for t in range(t_per_step, 37, t_per_step)]
        return {"curve": curve, "t_per_step": t_per_step, "track": True}

    each = [trial(3, 1.0), trial(3, 1.01), trial(3, 1.02), trial(1, 1.1)]
    asha = {"type": "asha", "time_attr": "t", "max_t": 36, "grace_period": 4, "reduction_factor": 2}
    lab.configure("walk", {"grid_search": each}, scheduler={**asha, "promotion": promotion})
    lab.run(cpus=1)
    assert lab.metric("t")[3] == 36


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"stop": {"positon": 100}}, "stop"),
        ({"scheduler": {"type": "asha", "time_attr": "positon"}}, "scheduler"),
        ({"scheduler": {"type": "median", "time_attr": "timesteps"}}, "scheduler"),
    ],
)
def test_a_name_that_the_config_relies_on_and_that_never_comes_fails_the_run(lab, settings, key):
    told = lab.configure("walk", {"steps": 3}, num_samples=50, **settings).run(status=1).stderr
    assert f"tune: {key}: " in told
    assert len(lab.trials()) < 10


def test_a_stop_name_that_is_like_no_other_may_never_come(lab):
    lab.configure("walk", {"steps": 3}, num_samples=5, stop={"diverged": 1}).run()


def test_numbers_reach_python_and_scripts_as_they_were_written(new_lab):
    params = {"a": 1.0, "b": {"grid_search": [1, 1.0, 0.5]}, "c": [2.0, 2]}
    lab = new_lab()
    (lab.folder / "train.py").write_text(
        "def train(trial):\n    return {'score': 1, 'seen': repr(list(trial.config.values()))}"
    )
    lab.configure({"python": "train.py:train"}, params, None).run()
    assert lab.metric("seen") == [f"[1.0, {b}, [2.0, 2]]" for b in ("1", "1.0", "0.5")]
    lab = new_lab()
    lab.configure({"script": ["echo", '{"score": 1, "seen": "{a} {b}"}']}, params, None).run()
    assert lab.metric("seen") == ["1.0 1", "1.0 1.0", "1.0 0.5"]
