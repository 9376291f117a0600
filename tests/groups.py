"""A DistributedDataParallel experiment, to run on this machine or in a cluster."""

RATE = {"loguniform": [1e-3, 0.3]}
SCHEDULERS = {
    "asha": {"type": "asha", "grace_period": 3, "reduction_factor": 2},
    "pbt": {"type": "pbt", "perturbation_interval": 2, "hyperparam_mutations": {"lr": RATE}},
}


def configure_ddp(lab, scheduler, params=None, cpu=1, **settings):
    lab.environment["GLOO_SOCKET_IFNAME"] = "lo"
    return lab.configure_python(
        "regress",
        {"lr": RATE, **(params or {})},
        "group_worker.py",
        num_samples=4,
        stop={"training_iteration": 8},
        checkpoint={"frequency": 2},
        scheduler=SCHEDULERS[scheduler],
        resources_per_trial={"workers": 2, "cpu": cpu},
        **settings,
    )


def expect_ddp_to_have_survived(lab, scheduler):
    assert lab.trials("status") == ["TERMINATED"] * 4
    assert len(lab.facts("attempt_failed")) == 1
    assert max(lab.trials("training_iteration")) == 8
    assert (
        lab.facts("trial_exploited")
        if scheduler == "pbt"
        else min(lab.trials("training_iteration")) < 8
    )
