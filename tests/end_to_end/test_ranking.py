"""Which result is the best."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import PROGRAMS, strict_json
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


def position_in(language, checkpoint):
    if language == "C++":
        return int(Path(checkpoint, "walk/walk").read_text().split()[0])
    import tune

    state = {}
    tune.load(checkpoint, walk=SimpleNamespace(state_dict=dict, load_state_dict=state.update))
    return state["position"]


@EACH_LANGUAGE
@pytest.mark.parametrize("settings", [{}, {"stop": {"training_iteration": 4}}], ids=str)
@pytest.mark.parametrize("checkpoint", [{}, {"num_to_keep": 0}], ids=str)
def test_a_summarys_checkpoint_holds_the_weights_that_the_code_after_the_loop_went_back_to(
    lab, language, settings, checkpoint
):
    each = [{"summary": {"score": score}, "rewinds_to": score} for score in (1, 3, 2)]
    loop(lab, language, "finishes", {"grid_search": each}, checkpoint=checkpoint, **settings).run()
    assert position_in(language, lab.best()["checkpoint"]) == 3
    assert not checkpoint or len(lab.checkpoints()) == 1
    replayed = strict_json(lab.tune("replay", lab.dir, 1, "--json").stdout)
    assert position_in(language, replayed["checkpoint"]) == replayed["metrics"]["score"] == 3


def test_a_raised_stop_goes_on_from_the_last_epoch_and_not_from_what_came_after_the_loop(new_lab):
    params = {"summary": {"score": 1}, "rewinds_to": 1}
    whole = loop(new_lab(), "Python", "finishes", {**params, "steps": 6})
    whole.run()
    lab = new_lab()
    code = (PROGRAMS / "loop_worker.py").read_text()
    for steps in (4, 6):
        (lab.folder / "train.py").write_text(code.replace('"steps", 4', f'"steps", {steps}'))
        stop = {"training_iteration": steps}
        lab.configure({"python": "train.py:finishes"}, params, None, stop=stop).run()
    assert [row["metrics"] for row in lab.results()] == [row["metrics"] for row in whole.results()]


def test_a_pruned_trial_that_wins_once_the_leaders_summary_is_known_has_its_checkpoint(lab):
    (lab.folder / "train.py").write_text(
        "def train(trial):\n"
        "    trial.track(lambda folder: (folder / 'at').write_text(str(trial.iteration)), id)\n"
        "    for score in trial.config['curve']:\n"
        "        trial.report({'score': score})\n"
        "    return {'score': 3}\n"
    )
    params = {"curve": {"grid_search": [[9, 9, 9], [8, 1, 1], [9, 9, 9]]}}
    asha = {"type": "asha", "grace_period": 2, "max_t": 3}
    lab.configure({"python": "train.py:train"}, params, None, scheduler=asha).run(cpus=1)
    assert winner(lab) == (1, 1, 8)
    assert Path(lab.best()["checkpoint"], "at").read_text() == "1"


def test_a_metric_that_only_the_summary_holds_is_refused_where_a_scheduler_needs_it(new_lab):
    def configure(scheduler):
        params = {"summary": {"test": 1}}
        return loop(new_lab(), "C++", "finishes", params, metric="test", scheduler=scheduler)

    configure("fifo").run()
    assert "only at its end" in configure("asha").run(status=1).stderr


@pytest.mark.parametrize("settings", [{}, {"scheduler": {"type": "asha", "promotion": True}}])
def test_a_returned_running_best_names_the_result_that_earned_it_even_after_a_pause(lab, settings):
    loop(lab, "Python", "returns_its_best", {"curve": [1, 9, 3, 4, 8, 5]}, **settings).run()
    assert (winner(lab), lab.trials("summary")) == ((0, 2, 9), [{"score": 9}])
    saved = lab.facts("checkpoint_committed")[1]["checkpoint"]
    assert lab.best()["checkpoint"].endswith(f"{saved:06}")


def test_a_model_or_a_history_in_a_returned_dict_fails_nothing(lab):
    (lab.folder / "train.py").write_text(
        "def train(trial):\n"
        "    trial.report({'score': 1})\n"
        "    return {'model': object(), 'score': [1, 2]}\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None).run()
    assert lab.trials("summary") == [{"model": "<object>", "score": [1, 2]}]
    assert winner(lab) == (0, 1, 1)


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_score_that_is_not_finite_is_never_the_best(new_lab, mode):
    lab = curves(new_lab(), ["Infinity"], ["-Infinity"], [1], mode=mode)
    lab.run()
    assert winner(lab) == (2, 1, 1)
    lab = curves(new_lab(), ["Infinity"], ["-Infinity"], mode=mode)
    assert "there is no best result" in lab.run().stderr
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
