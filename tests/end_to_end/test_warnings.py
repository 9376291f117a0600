"""Warnings of the user's own slips: each comes once, is kept, and is not raised in vain."""

import pytest


def warnings_of(lab):
    return lab.status()["warnings"]


LOOP = """
class State:
    epoch = 0
    def state_dict(self): return {{"epoch": self.epoch}}
    def load_state_dict(self, saved): self.epoch = saved["epoch"]
def train(trial):
    trial.track(state=(state := State()))
    count, left = 0, 8 - state.epoch
    {head}:
        state.epoch += 1
        count += 1
        trial.report({{"score": state.epoch}})
"""


@pytest.mark.parametrize(
    ("head", "starts_over"),
    [
        ("for epoch in range(8)", True),
        ("while count < 8", True),
        ("for epoch in range(trial.iteration, 8)", False),
        ("for _ in range(8 - trial.iteration)", False),
        ("for _ in range(left)", False),
        ("for epoch in range(state.epoch, 8)", False),
        ("while state.epoch < 8", False),
    ],
)
def test_a_resumed_loop_that_starts_over_is_warned_of(lab, head, starts_over):
    lab.configure_source(
        LOOP.format(head=head), num_samples=2, stop={"training_iteration": 5}
    ).run()
    said = lab.run("--set", "stop.training_iteration=100", "--quiet").stderr
    assert lab.metric("score") == [13 if starts_over else 8] * 2
    assert said.count("Start it at trial.iteration") == len(warnings_of(lab)) == starts_over


def test_a_loop_that_only_a_limit_ends_may_start_over(lab):
    lab.configure_source(LOOP.format(head="for _ in range(999)"), stop={"training_iteration": 5})
    lab.run()
    lab.run("--set", "stop.training_iteration=9")
    assert warnings_of(lab) == []


def test_a_loop_whose_source_cannot_be_seen_is_known_by_its_length(lab):
    hidden = f"exec({LOOP.format(head='for epoch in range(4)')!r})"
    lab.configure_source(hidden, num_samples=2, stop={"training_iteration": 2}).run()
    lab.run("--set", "stop.training_iteration=100", "--set", "num_samples=3")
    [warning] = warnings_of(lab)
    assert "returns after 4 results, from whichever checkpoint" in warning


def test_an_edit_of_the_trainable_or_what_it_imports_is_named_and_a_touch_is_not(lab):
    (lab.folder / "parts").mkdir()
    (lab.folder / "parts/net.py").write_text("from . import layers\n")
    (layers := lab.folder / "parts/layers.py").write_text("SCALE = 1\n")
    (unused := lab.folder / "plots.py").write_text("")
    lab.configure_source("from parts import net\ndef train(trial): return {'score': 1}").run()
    layers.touch()
    unused.write_text("edited = True")
    assert "has changed" not in lab.resume("--set", "num_samples=2").stderr
    layers.write_text("SCALE = 2\n")
    assert "parts/layers.py has changed" in lab.resume("--set", "num_samples=3").stderr
    assert "has changed" not in lab.resume("--set", "num_samples=4").stderr
    with (lab.folder / "train.py").open("a") as file:
        file.write("\n# edited")
    lab.resume("--set", "num_samples=5")
    assert [each.split()[0] for each in warnings_of(lab)] == ["parts/layers.py", "train.py"]


@pytest.mark.parametrize(
    ("score", "is_reversed"),
    [("0.9 ** epoch + random() / 20", True), ("epoch", False), ("random()", False), ("1", False)],
)
def test_a_metric_that_gets_worse_in_every_trial_is_warned_of_in_each_view(lab, score, is_reversed):
    source = f"""
    from random import random
    def train(trial):
        for epoch in range(10):
            trial.report({{"score": {score}}})
    """
    said = lab.configure_source(source, num_samples=20, seed=1).run().stderr
    lab.tune("report", lab.dir, "--out", lab.folder / "report.html")
    status, watched = (lab.tune("status", lab.dir, *more).stdout for more in ([], ["--watch"]))
    for view in (said, status, watched, (lab.folder / "report.html").read_text()):
        assert view.count("falls in every trial") == is_reversed


@pytest.mark.parametrize(
    ("interval", "stop", "end"),
    [
        (120, {"training_iteration": 4}, "`stop` ends each trial at 4"),
        (8, None, "no trial got beyond 8"),
        (7, None, None),
    ],
)
def test_a_population_that_never_reaches_a_perturbation_is_warned_of(lab, interval, stop, end):
    pbt = {"type": "pbt", "perturbation_interval": interval, "hyperparam_mutations": {"x": [1, 2]}}
    source = LOOP.format(head="while state.epoch < 8")
    lab.configure_source(source, {"x": 1}, num_samples=2, scheduler=pbt, stop=stop).run()
    assert [end in each and "perturbation_interval" in each for each in warnings_of(lab)] == (
        [True] if end else []
    )


def test_verify_names_a_searched_parameter_that_changes_nothing(lab):
    source = """
    def train(trial):
        config = trial.config
        momentum = config["momentum"] if config["kind"] == "sgd" else 0
        return {"score": config.get("lr", 0.1) + config["model"]["width"] + momentum}
    """
    unit = {"uniform": [0, 1]}
    params = {"learning_rate": unit, "model": {"width": unit, "depth": unit}, "momentum": unit}
    lab.configure_source(
        source, {**params, "kind": {"grid_search": ["adam", "sgd"]}, "constant": 1}
    )
    said = " ".join(lab.tune("verify", lab.config).stdout.split())
    assert 'no metric changes with "learning_rate", "model/depth" in' in said
