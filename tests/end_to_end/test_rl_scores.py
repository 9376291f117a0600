"""The mean return of PPO, DDPG and SAC is that of the agent, on its own task."""

import pytest
from rl_settings import RETURN, SMALL

ALGORITHMS = pytest.mark.parametrize("algorithm", ["ppo", "ddpg", "sac"])


def corridor(lab, algorithm, env_config, steps, params=None, **settings):
    params = {**SMALL[algorithm], "env": "Corridor", "env_config": env_config, **(params or {})}
    stop = {"training_iteration": steps}
    return lab.configure(algorithm, params, "rl_worker", metric=RETURN, stop=stop, **settings)


def returns(lab):
    return [row["metrics"]["env_runners"]["episode_return_mean"] for row in lab.results()]


def test_the_mean_is_null_until_long_episodes_have_had_time_to_end(lab):
    params = {"train_batch_size": 800, "num_envs_per_env_runner": 8, "num_epochs": 1}
    corridor(lab, "ppo", {"lengths": [5, 300], "reward": -1}, 5, params).run()
    assert returns(lab)[:2] == [None, None]
    assert returns(lab)[-1] is not None
    assert max(mean for mean in returns(lab) if mean is not None) < -50


@ALGORITHMS
def test_a_restored_agent_is_scored_by_episodes_of_its_new_task_alone(new_lab, algorithm):
    first = corridor(new_lab(), algorithm, {"lengths": [100]}, 2)
    first.run()
    (checkpoint,) = first.trials("checkpoint")
    lab = corridor(new_lab(), algorithm, {"lengths": [100], "reward": 0}, 2, restore=checkpoint)
    lab.run()
    assert (returns(first), returns(lab)) == ([100, 100], [0, 0])


@pytest.mark.parametrize(
    ("part", "step", "message"),
    [
        ("reward", 3, "a reward that is NaN or infinite, after step()"),
        ("observation", 3, "an observation that is NaN or infinite, after step()"),
        ("observation", 0, "an observation that is NaN or infinite, after reset()"),
    ],
)
def test_a_nan_from_the_environment_is_an_error_that_names_it(lab, part, step, message):
    corridor(lab, "ppo", {"nan_in": part, "nan_from": step}, 1).run(status=1)
    assert lab.trials("error") == [f'the environment "Corridor" gave {message}.']


def raw_cartpole(lab, steps, observation_filter="MeanStdFilter", **settings):
    params = {"env": "RawCartPole", "train_batch_size": 1000, "lr": 0.002}
    params |= {"observation_filter": observation_filter, "evaluation_interval": steps}
    stop = {"training_iteration": steps}
    return lab.configure("ppo", params, "rl_worker", metric=RETURN, stop=stop, **settings)


@pytest.mark.unsanitized
def test_with_the_filter_ppo_learns_from_raw_units_and_is_evaluated_through_it(lab):
    raw_cartpole(lab, 20).run()
    assert lab.metric("evaluation")[0]["env_runners"]["episode_return_mean"] > 200


def test_the_filter_is_saved_and_a_checkpoint_needs_the_same_one(new_lab):
    whole, halved = raw_cartpole(new_lab(), 2), raw_cartpole(new_lab(), 2)
    whole.run()
    halved.run("--set", "stop.training_iteration=1")
    halved.run()
    assert halved.outcome() == whole.outcome()
    lab = raw_cartpole(new_lab(), 1, "NoFilter", restore=whole.trials("checkpoint")[0])
    assert '"observation_filter" must be "MeanStdFilter"' in lab.run(status=1).stderr


def test_an_environments_own_metrics_are_means_over_the_same_episodes_also_after_a_resume(new_lab):
    lengths = {"lengths": [5, 15]}
    whole, halved = (
        corridor(new_lab(), "ppo", lengths, steps, {"evaluation_interval": 1}) for steps in (4, 2)
    )
    whole.run()
    for row in whole.results():
        for means in (row["metrics"]["env_runners"], row["metrics"]["evaluation"]["env_runners"]):
            assert 0 < means["is_long"] == pytest.approx((means["episode_len_mean"] - 5) / 10)
    halved.run()
    halved.resume("--set", "stop.training_iteration=4")
    assert halved.outcome() == whole.outcome()


@pytest.mark.parametrize("metrics", [{"level": "hard"}, {"episode_return_mean": 1}])
def test_an_environments_metric_that_is_text_or_ours_fails_the_trial(lab, metrics):
    corridor(lab, "ppo", {"metrics": metrics}, 1).run(status=1)
    assert f'gave the metric "{next(iter(metrics))}"' in lab.trials("error")[0]
