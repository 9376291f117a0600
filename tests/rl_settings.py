"""Small settings of the RL trainables, and a domain for each of their hyperparameters."""

RETURN = "env_runners/episode_return_mean"
NET = {"env": "Pendulum-v1", "model": {"fcnet_hiddens": [16, 16]}}
OFF_POLICY = {
    **NET,
    "train_batch_size": 16,
    "min_sample_timesteps_per_iteration": 130,
    "num_steps_sampled_before_learning_starts": 100,
    "replay_buffer_config": {"capacity": 300},
}
PPO = {**NET, "train_batch_size": 301, "num_epochs": 2, "num_envs_per_env_runner": 2}
SMALL = {
    "ppo": PPO,
    "ppo_discrete": {**PPO, "env": "CartPole-v1"},
    "ddpg": OFF_POLICY,
    "sac": OFF_POLICY,
}

RATE = {"loguniform": [1e-4, 1e-2]}
SHARED = {"lr": RATE, "gamma": {"uniform": [0.8, 1]}}
OFF_POLICY_DOMAINS = {
    **SHARED,
    "tau": {"loguniform": [1e-3, 0.1]},
    "train_batch_size": {"randint": [8, 64]},
    "replay_buffer_config/capacity": {"randint": [50, 500]},
}
PPO_DOMAINS = {
    **SHARED,
    "lambda": {"uniform": [0.8, 1]},
    "clip_param": {"loguniform": [1e-4, 0.4]},
    "entropy_coeff": {"uniform": [0, 0.1]},
    "train_batch_size": {"randint": [200, 600]},
    "minibatch_size": {"randint": [32, 256]},
    "num_epochs": {"randint": [1, 5]},
    "num_envs_per_env_runner": {"randint": [1, 4]},
}
DOMAINS = {
    "ppo": PPO_DOMAINS,
    "ppo_discrete": PPO_DOMAINS,
    "ddpg": {**OFF_POLICY_DOMAINS, "exploration_noise": {"uniform": [0, 0.5]}},
    "sac": {
        **OFF_POLICY_DOMAINS,
        "initial_alpha": {"loguniform": [0.01, 1]},
        "target_entropy": {"uniform": [-3, 0]},
    },
}


def population(lab, name, steps, **settings):
    """Three members under synchronous PBT, with every hyperparameter mutated."""
    scheduler = {
        "type": "pbt",
        "hyperparam_mutations": DOMAINS[name],
        "perturbation_interval": 2,
        "synch": True,
    }
    settings |= {"num_samples": 3, "scheduler": scheduler, "stop": {"training_iteration": steps}}
    return lab.configure(name.split("_")[0], SMALL[name], None, metric=RETURN, **settings)


def check_exploits_and_a_resume(new_lab, name, **settings):
    whole, halved = (population(new_lab(), name, steps, **settings) for steps in (7, 3))
    whole.run()
    halved.run()
    halved.resume("--set", "stop.training_iteration=7")
    assert halved.outcome() == whole.outcome()
    assert len(whole.facts("trial_exploited")) == 3
    for row in whole.results():
        rates = [value for key, value in row["metrics"]["learner"].items() if key.endswith("lr")]
        assert set(rates) == {row["config"]["lr"]}
