"""PPO, DDPG and SAC, and their environments."""

import json
import math
import signal
import subprocess

import pytest
from harness import ROOT, wait_for
from rl_settings import RETURN, SMALL, check_exploits_and_a_resume, population
from safetensors.numpy import load_file

EACH = pytest.mark.parametrize("name", SMALL)


def take_steps(build, orders):
    text = "".join(json.dumps(order) + "\n" for order in orders)
    lines = subprocess.check_output([build / "tests/rl_worker"], input=text, text=True).splitlines()
    assert len(lines) == len(orders)
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("file", ["pendulum.json", "cartpole.json"])
def test_an_environment_takes_the_steps_that_gymnasium_recorded(build, reference_data, file):
    recorded = json.loads((reference_data / "environments" / file).read_text())
    for episode in recorded["episodes"]:
        states = [episode["initial_state"]] + [step["state"] for step in episode["steps"]]
        orders = [
            {
                "env": recorded["env"],
                "saved": {"state": states[t], "steps": t},
                "action": episode["actions"][t],
            }
            for t in range(len(episode["steps"]))
        ]
        for ours, theirs in zip(take_steps(build, orders), episode["steps"]):
            assert ours["saved"]["state"] == pytest.approx(theirs["state"], rel=0, abs=1e-12)
            assert ours["observation"] == pytest.approx(theirs["observation"], rel=2e-7, abs=1e-12)
            assert ours["reward"] == pytest.approx(theirs["reward"], rel=0, abs=1e-12)
            assert (ours["terminated"], ours["truncated"]) == (
                theirs["terminated"],
                theirs["truncated"],
            )


@pytest.mark.parametrize(
    ("env", "bounds"), [("Pendulum-v1", [math.pi, 1]), ("CartPole-v1", [0.05] * 4)]
)
def test_episodes_begin_all_over_their_range(build, env, bounds):
    states = [answer["saved"]["state"] for answer in take_steps(build, [{"env": env}] * 500)]
    for values, bound in zip(zip(*states), bounds):
        assert -bound <= min(values) < -0.95 * bound
        assert 0.95 * bound < max(values) <= bound


def dart(lab, algorithm, env_config):
    params = {
        "env": "Dart",
        "env_config": env_config,
        "model": {"fcnet_hiddens": [16]},
        "gamma": 0.5,
        "lr": 0.005,
    }
    params |= (
        {"train_batch_size": 500, "evaluation_interval": 1}
        if algorithm == "ppo"
        else {"train_batch_size": 32, "tau": 0.1, "evaluation_interval": 1}
    )
    if algorithm == "sac":
        params |= {"initial_alpha": 0.001}
    stop = {"timesteps_total": 15_000 if algorithm == "ppo" else 2000}
    lab.configure(algorithm, params, "rl_worker", metric=RETURN, stop=stop).run()
    return lab.trials()[0]


@pytest.mark.parametrize("algorithm", ["ppo", "ddpg", "sac"])
@pytest.mark.parametrize(("ending", "value"), [("terminated", 1), ("truncated", 2)])
def test_only_a_truncated_episode_is_bootstrapped(lab, algorithm, ending, value):
    trial = dart(lab, algorithm, {"ending": ending})
    if algorithm == "ppo":
        learnt = load_file(f"{trial['checkpoint']}/model/state.safetensors")["critic.mean"]
    else:
        learnt = -trial["metrics"]["learner"]["actor_loss"]
    assert learnt == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize("algorithm", ["ppo", "ddpg", "sac"])
def test_a_users_environment_is_learnt_within_its_bounds(lab, algorithm):
    trial = dart(lab, algorithm, {"penalty": 1})
    assert trial["metrics"]["evaluation"]["env_runners"]["episode_return_mean"] > 0.85
    tensors = load_file(f"{trial['checkpoint']}/model/state.safetensors")
    prefix = "actor." if algorithm == "ppo" else ""
    assert tensors[f"{prefix}action.scale"].tolist() == [0.5, 1]
    assert tensors[f"{prefix}action.offset"].tolist() == [-0.5, 11]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("algorithm", "params", "timesteps", "least"),
    [
        ("ppo", {"env": "CartPole-v1", "train_batch_size": 1000}, 20_000, 200),
        ("ppo", {"env": "Pendulum-v1", "train_batch_size": 2000, "gamma": 0.9}, 60_000, -500),
        (
            "ddpg",
            {"env": "Pendulum-v1", "train_batch_size": 64, "gamma": 0.95, "tau": 0.02},
            8000,
            -500,
        ),
        (
            "sac",
            {"env": "Pendulum-v1", "train_batch_size": 64, "gamma": 0.95, "tau": 0.02},
            8000,
            -500,
        ),
    ],
)
def test_a_short_run_learns(lab, algorithm, params, timesteps, least):
    """A random policy gets about 22 on CartPole, and -1200 on Pendulum."""
    params = {**params, "lr": 0.002, "model": {"fcnet_hiddens": [64, 64]}, "evaluation_interval": 2}
    lab.configure(algorithm, params, None, metric=RETURN, stop={"timesteps_total": timesteps}).run()
    assert lab.metric("timesteps_total") == [timesteps]
    assert lab.metric("evaluation")[0]["env_runners"]["episode_return_mean"] > least


@EACH
def test_it_resumes_bit_for_bit_through_exploits_of_every_hyperparameter(new_lab, name):
    check_exploits_and_a_resume(new_lab, name)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "sac" else pytest.mark.full) for name in SMALL]
)
def test_it_passes_verify(lab, name):
    verdicts = lab.tune("verify", population(lab, name, 7).config).stdout.splitlines()
    assert len(verdicts) > 8
    assert all(line.startswith("ok") for line in verdicts)


def test_evaluating_does_not_disturb_the_training(new_lab):
    def learnt(interval):
        lab = new_lab().configure(
            "sac",
            {**SMALL["sac"], "evaluation_interval": interval},
            None,
            metric=RETURN,
            stop={"training_iteration": 3},
        )
        lab.run()
        return lab.metric("learner")

    assert learnt(0) == learnt(1)


@EACH
def test_a_diverged_run_reports_on(lab, name):
    params = (
        {**SMALL[name], "lr": 1e9, "grad_clip": 0}
        if name.startswith("ppo")
        else {**SMALL[name], "lr": 1e9}
    )
    lab.configure(
        name.split("_")[0], params, None, metric=RETURN, stop={"training_iteration": 4}
    ).run()
    assert lab.trials("training_iteration") == [4]


@pytest.mark.parametrize(
    ("algorithm", "params", "message"),
    [
        ("ppo", {"clip_parm": 0.1}, 'unknown parameter "clip_parm". Did you mean "clip_param"?'),
        ("sac", {"num_epochs": 3}, 'unknown parameter "num_epochs"'),
        ("ddpg", {"env": "Pendulum-v0"}, 'must be one of "CartPole-v1", "Pendulum-v1"'),
        ("ddpg", {"lr": 1, "actor_lr": 1, "critic_lr": 1}, '"lr" has no effect'),
        ("sac", {"env": "CartPole-v1"}, "discrete actions"),
        ("ppo", {"gamma": 1.5}, 'parameter "gamma": the trainable expects a number from 0 to 1'),
        ("ppo", {"train_batch_size": 99.5}, "a whole number"),
    ],
)
def test_a_bad_parameter_is_named(lab, algorithm, params, message):
    lab.configure(algorithm, {"env": "Pendulum-v1", **params}, None, metric=RETURN)
    assert message in lab.run(status=1).stderr


@pytest.mark.unsanitized
def test_the_pb2_example_is_interrupted_resumed_and_extended(lab):
    lab.config = ROOT / "configs/ppo_pendulum_pb2.json"
    process = lab.start("--set", "stop.timesteps_total=30000")
    wait_for(lambda: lab.facts("trial_exploited"))
    process.send_signal(signal.SIGINT)
    assert "high then low" in lab.finish(process, 130).stderr
    lab.resume()
    assert all(30_000 <= steps < 40_000 for steps in lab.metric("timesteps_total"))
    exploits = len(lab.facts("trial_exploited"))
    lab.resume("--set", "stop.timesteps_total=55000")
    assert min(lab.metric("timesteps_total")) >= 55_000
    assert len(lab.facts("trial_exploited")) > exploits
    assert all(type(row["config"]["train_batch_size"]) is int for row in lab.results())
