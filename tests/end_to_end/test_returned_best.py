"""A function that returns its best score so far names the right winner, whatever interrupts it."""

import pytest

SOURCE = """
    import json
    def train(trial):
        curve, state = trial.config["curve"], {{"epoch": 0}}
        trial.track(
            lambda folder: (folder / "state").write_text(json.dumps(state)),
            lambda folder: state.update(json.loads((folder / "state").read_text())),
        )
        def fail_once_at(place):
            if (trial.config["fails_at"], trial.id) == (place, 1) and not os.path.exists("once"):
                open("once", "w").close()
                raise ValueError("flaky")
        kept = {initial}
        while trial.iteration < len(curve):
            fail_once_at(trial.iteration + 1)
            state["epoch"] += 1
            kept = {keep}(kept, curve[trial.iteration])
            trial.report({{"score": curve[trial.iteration]}})
        fail_once_at("end")
        return {{"score": kept}}
    """
LAST = "(lambda _, new: new)"


def configure(lab, curves, fails_at=None, initial="0.0", keep="max", **settings):
    params = {"curve": {"grid_search": curves}, "fails_at": fails_at}
    return lab.configure_source(SOURCE.format(initial=initial, keep=keep), params, **settings)


def winner(lab):
    best = lab.best()
    return best["trial"], best["metrics"]["score"]


@pytest.mark.parametrize("initial", ["0.0", "float('-inf')", "-1e9"])
@pytest.mark.parametrize("fails_at", [3, "end"])
def test_a_retry_does_not_lose_the_best_so_far(lab, fails_at, initial):
    curves = [[0.1, 0.5, 0.2], [0.1, 0.9, 0.3]]
    configure(lab, curves, fails_at, initial, max_failures=1, checkpoint={"frequency": 1})
    assert "Track that variable" in lab.run(cpus=1).stderr
    assert winner(lab) == (1, 0.9)
    assert lab.best()["training_iteration"] == 2


def test_a_function_that_returns_its_last_score_is_not_taken_to_mean_its_best(lab):
    curves = [[0.1, 0.6, 0.5], [0.1, 0.9, 0.3]]
    configure(lab, curves, 3, keep=LAST, max_failures=1, checkpoint={"frequency": 1})
    assert "Track that variable" not in lab.run(cpus=1).stderr
    assert winner(lab) == (0, 0.5)


def test_an_extension_that_trains_nothing_keeps_the_summaries(lab):
    configure(lab, [[0.1, 0.5, 0.2], [0.1, 0.9, 0.3]], stop={"training_iteration": 3}).run()
    before = lab.best()
    lab.resume("--set", "stop.training_iteration=9")
    assert lab.best() == before
    assert lab.trials("summary") == [{"score": 0.5}, {"score": 0.9}]


def test_an_extension_that_fails_keeps_the_summary_and_its_checkpoint(lab):
    source = SOURCE.replace("len(curve)", "(5 if os.path.exists('more') else 3)")
    params = {"curve": {"grid_search": [[0.3] * 5, [0.1, 0.9, 0.4, 0.2, 0.1]]}, "fails_at": 5}
    source = source.format(initial=0, keep=LAST)
    settings = {"stop": {"training_iteration": 3}, "checkpoint": {"frequency": 1}}
    lab.configure_source(source, params, **settings).run()
    before = lab.best()
    (lab.folder / "more").touch()
    lab.resume("--set", "stop.training_iteration=5", status=1)
    assert lab.trials("training_iteration") == [5, 4]
    assert lab.best() == before
    assert winner(lab) == (1, 0.4)
    assert before["checkpoint"]


def test_an_extension_without_checkpoints_says_that_it_starts_over(lab):
    lab.configure("walk", num_samples=2, stop={"training_iteration": 2}).run()
    warning = lab.resume("--set", "stop.training_iteration=3").stderr
    assert "2 of the trials to extend cannot continue" in warning


@pytest.mark.parametrize("scope", ["all", "last"])
def test_a_clone_that_returns_its_ancestors_best_does_not_win_with_other_weights(lab, scope):
    source = """
        import json
        def train(trial):
            state = {"best": 0, "weights": 0}
            trial.track(
                lambda folder: (folder / "state").write_text(json.dumps(state)),
                lambda folder: state.update(json.loads((folder / "state").read_text())),
            )
            while trial.iteration < 4:
                state["weights"] = 0.5 + trial.id / 10 if trial.iteration == 0 else 0.25
                state["best"] = max(state["best"], state["weights"])
                trial.report({"score": state["weights"]})
            return {"score": state["best"]}
        """
    scheduler = {"type": "pbt", "synch": True, "burn_in_period": 1, "perturbation_interval": 1}
    scheduler |= {"hyperparam_mutations": {"lr": [1, 2]}}
    lab.configure_source(source, num_samples=2, scheduler=scheduler, scope=scope).run()
    assert lab.trials("summary") == [{"score": 0.6}] * 2
    assert winner(lab) == (1, 0.6)
    assert '"weights": 0.6' in (lab.folder / lab.best()["checkpoint"] / "state").read_text()


def test_a_rounded_best_gets_the_checkpoint_that_earned_it(lab):
    source = """
        def train(trial):
            trial.track(lambda folder: None, lambda folder: None)
            for score in (0.1, 0.876543, 0.5):
                trial.report({"score": score})
            return {"score": round(0.876543, 4)}
        """
    lab.configure_source(source).run()
    assert (lab.best()["metrics"], lab.best()["training_iteration"]) == ({"score": 0.8765}, 2)
