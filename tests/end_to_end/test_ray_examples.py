"""Ray Tune's own examples, unchanged, from the wheel that tools/test unpacks."""

import ast
import gzip
import json
import math
import sys

import pytest
from harness import ROOT
from ray_scripts import start_file

pytestmark = pytest.mark.unsanitized
full = pytest.mark.full

EXAMPLES = ROOT / "build/ray-wheel/ray/tune/examples"
SMOKE = "--smoke-test"


def run(lab, name, *arguments, python=sys.executable):
    finished = lab.finish(start_file(lab, EXAMPLES / f"{name}.py", *arguments, python=python))
    (lab.dir,) = lab.folder.glob("ray_results/*/tune_1")
    assert set(lab.trials("status")) == {"TERMINATED"}
    return finished


def printed_configs(finished):
    lines = [
        line for line in finished.stdout.splitlines() if line.startswith("Best") and "{" in line
    ]
    return [ast.literal_eval(line[line.index("{") :]) for line in lines]


def best_of_the_longest(lab, metric, choose):
    longest = max(lab.trials("training_iteration"))
    finishers = [each for each in lab.trials() if each["training_iteration"] == longest]
    return choose(finishers, key=lambda each: each["metrics"][metric])


def expect_the_formula(lab, metric="mean_loss"):
    """What most of the examples compute, for each result that is recorded."""
    for row in lab.results():
        width, height, step = (
            *map(row["config"].get, ("width", "height")),
            row["training_iteration"],
        )
        assert row["metrics"][metric] == pytest.approx(
            1 / (0.1 + width * (step - 1) / 100) + height / 10
        )


@pytest.mark.parametrize(
    ("name", "arguments", "lengths"),
    [
        ("tune_basic_example", [SMOKE], [5] * 10),
        ("custom_func_checkpointing", [], [10] * 5),
    ],
)
def test_a_search_names_the_lowest_loss(lab, name, arguments, lengths):
    finished = run(lab, name, *arguments)
    assert lab.trials("training_iteration") == lengths
    expect_the_formula(lab)
    winner = best_of_the_longest(lab, "mean_loss", min)
    assert printed_configs(finished) == [winner["config"]]
    if name == "custom_func_checkpointing":
        assert len(lab.checkpoints()) == 50
        last = lab.checkpoints(winner["id"])[-1]
        assert f"path={last})" in finished.stdout
        assert json.loads((last / "checkpoint.json").read_text()) == {"step": 9}
    else:
        assert [each["activation"] for each in lab.trials("config")].count("relu") == 5


def test_async_hyperband_example_in_short(lab):
    finished = run(lab, "async_hyperband_example", SMOKE)
    assert lab.trials("training_iteration") == [1] * 20
    assert printed_configs(finished) == [min(lab.trials("config"), key=lambda each: each["height"])]


@full
@pytest.mark.parametrize(
    ("name", "arguments", "rungs"),
    [("async_hyperband_example", [], {5, 20, 80}), ("optuna_example", [SMOKE], {1, 4, 16, 64})],
)
def test_asha_stops_trials_at_its_rungs_and_a_finisher_wins(lab, name, arguments, rungs):
    finished = run(lab, name, *arguments)
    lengths = set(lab.trials("training_iteration"))
    assert {100} < lengths <= {100, *rungs}
    expect_the_formula(lab)
    assert printed_configs(finished) == [best_of_the_longest(lab, "mean_loss", min)["config"]]
    assert finished.stderr.count("OptunaSearch runs as") == (name == "optuna_example")


@full
def test_optuna_multiobjective_example(lab):
    finished = run(lab, "optuna_multiobjective_example", SMOKE)
    assert lab.trials("training_iteration") == [100] * 10
    expect_the_formula(lab, "loss")
    winners = best_of_the_longest(lab, "loss", min), best_of_the_longest(lab, "gain", max)
    assert printed_configs(finished) == [each["config"] for each in winners]


def test_hyperband_function_example(lab):
    finished = run(lab, "hyperband_function_example")
    assert finished.stderr.count("HyperBandScheduler runs as ASHA") == 1
    assert printed_configs(finished) == [max(lab.trials("config"), key=lambda each: each["height"])]
    lengths = lab.trials("training_iteration")
    assert len(lengths) == 20
    assert min(lengths) < max(lengths) == 100
    for row in lab.results():
        expected = math.tanh(row["training_iteration"] - 1) * row["config"]["height"]
        assert row["metrics"]["episode_reward_mean"] == pytest.approx(expected)


def test_logging_example(lab):
    finished = run(lab, "logging_example", SMOKE)
    lines = [
        line for line in finished.stdout.splitlines() if line.startswith("TestLogger for trial ")
    ]
    logged = dict(line.removeprefix("TestLogger for trial ").split(": ", 1) for line in lines)
    assert len(lines) == len(logged) == 5
    for name, text in logged.items():
        result = ast.literal_eval(text)
        assert name == f"easy_objective_{result['trial_id']}_123"
        assert result["mean_loss"] == lab.metric("mean_loss")[int(result["experiment_tag"])]


def expect_clones_to_use_their_rate(lab):
    rows = lab.results()
    assert all(row["metrics"]["cur_lr"] == row["config"]["lr"] for row in rows)
    assert len({row["config"]["lr"] for row in rows}) > 3


@pytest.mark.parametrize(("name", "kept"), [("pbt_example", 4), ("pbt_function", 2)])
def test_pbt_reaches_the_goal_which_its_first_rate_cannot(lab, name, kept):
    """At that rate a trial only drifts, by about 60 in all its 1,000 steps."""
    run(lab, name)
    expect_clones_to_use_their_rate(lab)
    assert max(lab.metric("mean_accuracy")) > 200
    for trial in lab.trials():
        assert trial["metrics"]["done"] or trial["training_iteration"] == 1000
        assert 1 <= len(trial["checkpoints"]) <= kept + 1


def test_pb2_example(lab):
    finished = run(lab, "pb2_example")
    expect_clones_to_use_their_rate(lab)
    assert lab.trials("training_iteration") == [30] * 8
    assert all(0.0001 <= row["config"]["lr"] <= 0.02 for row in lab.results())
    assert printed_configs(finished) == [best_of_the_longest(lab, "mean_accuracy", max)["config"]]


@pytest.mark.parametrize("arguments", [[], pytest.param(["--use-cv"], marks=full)], ids=str)
def test_xgboost_example(lab, arguments):
    finished = run(lab, "xgboost_example", *arguments)
    winner = best_of_the_longest(lab, "test-logloss", min)
    assert winner["training_iteration"] == 10
    assert lab.best()["trial"] == winner["id"]
    if not arguments:
        assert printed_configs(finished) == [winner["config"]]
        assert f"accuracy: {1 - winner['metrics']['test-error']:.4f}" in finished.stdout
        model = json.loads(
            (lab.checkpoints(winner["id"])[-1] / "booster-checkpoint.json").read_text()
        )
        assert len(model["learner"]["gradient_booster"]["model"]["trees"]) == 10


@pytest.mark.parametrize("arguments", [[], pytest.param(["--use-cv"], marks=full)], ids=str)
def test_lightgbm_example(lab, arguments):
    finished = run(lab, "lightgbm_example", *arguments)
    assert (
        sorted(each["boosting_type"] for each in lab.trials("config"))
        == ["dart"] * 2 + ["gbdt"] * 2
    )
    winner = best_of_the_longest(lab, "binary_error", min)
    named = lab.trials()[lab.trials("config").index(*printed_configs(finished))]
    assert named["training_iteration"] == 100
    assert named["metrics"]["binary_error"] == winner["metrics"]["binary_error"]


@pytest.fixture
def with_mnist(lab):
    """The Python that has torchvision. Fashion-MNIST's training set stands for both of MNIST's."""
    raw = lab.folder / "data/MNIST/raw"
    raw.mkdir(parents=True)
    for file in (lab.build / "share/tune/fashion-mnist").glob("train-*.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        (raw / file.stem.replace("train", "t10k")).symlink_to(file.stem)
    return ROOT / "build/torchvision/bin/python"


@full
def test_mnist_pytorch(lab, with_mnist):
    finished = run(lab, "mnist_pytorch", SMOKE, python=with_mnist)
    assert printed_configs(finished) == lab.trials("config")
    assert lab.trials("training_iteration") == [5]
    # Each is a count of right answers among 320 images.
    counts = [320 * row["metrics"]["mean_accuracy"] for row in lab.results()]
    assert counts == pytest.approx(list(map(round, counts)))
    assert len(set(counts)) > 1


@full
def test_pbt_convnet_function_example(lab, with_mnist):
    finished = run(lab, "pbt_convnet_function_example", python=with_mnist)
    assert lab.trials("training_iteration") == [100] * 4
    assert len({json.dumps(row["config"]) for row in lab.results()}) > 4
    # The winner's checkpoint is of its best steps, or its last, and is scored on other images.
    reloaded = float(finished.stdout.partition("best model accuracy:")[2])
    assert reloaded == pytest.approx(max(lab.metric("mean_accuracy")), abs=0.2)
