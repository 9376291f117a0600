"""The configs in configs/."""

import signal

import pytest
from harness import ROOT, wait_for

BIPEDAL = ROOT / "configs/sb3_bipedal_pb2.json"


# Those two take long to start, and have tests of their own.
SLOW = {ROOT / f"configs/{name}_pbt.json" for name in ("lightning", "transformers")}


@pytest.mark.parametrize(
    "config",
    sorted(set(ROOT.glob("configs/*.json")) - {BIPEDAL} - SLOW),
    ids=lambda path: path.name,
)
def test_every_example_config_runs(lab, config):
    lab.config = config
    # Their 500 updates in an iteration take minutes under AddressSanitizer.
    is_off_policy = config.name.startswith(("ddpg", "sac"))
    lab.run(
        *["--set", "param_space.min_sample_timesteps_per_iteration=520"] * is_off_policy,
        "--set",
        "num_samples=2" if "grid" not in config.name else "param_space.num_epochs=1",
        "--set",
        "stop.training_iteration=1",
    )
    assert {row["training_iteration"] for row in lab.results()} == {1}


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("name", "metric", "low", "high"),
    [
        ("pytorch_pbt", "accuracy", 0.97, 1),
        ("lightning_pbt", "val_accuracy", 0.94, 1),
        ("lightgbm_asha", "valid/binary_logloss", 0, 0.1),
        ("script_pbt", "loss", 0, 1),
        ("own_checkpoints_asha", "loss", 0, 1),
        ("sklearn_asha", "accuracy", 0.96, 1),
        ("xgboost_asha", "test-logloss", 0, 0.5),
        ("ppo_cartpole_asha", "episode_return_mean", 475, 500),
    ],
)
def test_an_example_learns(lab, name, metric, low, high):
    lab.config = ROOT / f"configs/{name}.json"
    lab.run()
    metrics = lab.best()["metrics"]
    assert low <= metrics.get("env_runners", metrics)[metric] <= high


@pytest.mark.full
@pytest.mark.unsanitized
def test_bipedal_walker_goes_through_perturbations_and_a_resume(lab):
    from tools.benchmarks import peers

    peers.install("stable-baselines3", "gymnasium[box2d]")
    lab.config = BIPEDAL
    changes = [
        f"trainable.interpreter={peers.PYTHON}",
        "stop.timesteps_total=30000",
        "scheduler.perturbation_interval=4000",
    ]
    process = lab.start(*(word for change in changes for word in ("--set", change)))
    wait_for(lambda: lab.facts("trial_exploited") or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    lab.finish(process, 130)
    lab.resume()
    assert len(lab.facts("trial_exploited")) >= 3
    assert min(lab.metric("timesteps_total")) >= 30_000
    assert all(row["metrics"]["lr"] == row["config"]["lr"] for row in lab.results())
