"""Real PyTorch under PBT."""

import signal

import pytest
from harness import wait_for
from pytorch_checks import check_rates, population
from stacking import synchronous_pbt


@pytest.mark.parametrize(
    "params",
    [
        pytest.param({}, marks=pytest.mark.full),
        {"schedule": "exponential", "adam": {"fused": True}},
        pytest.param({"schedule": "lambda"}, marks=pytest.mark.full),
    ],
    ids=str,
)
def test_the_rate_in_use_is_the_logged_one_and_a_killed_run_resumes_bit_for_bit(new_lab, params):
    whole, killed = (
        population(new_lab(), 60, params, checkpoint={"frequency": 2}) for _ in range(2)
    )
    whole.run()
    check_rates(whole)
    process = killed.start()
    wait_for(lambda: len(killed.facts("trial_exploited")) >= 3)
    process.kill()
    killed.finish(process, -signal.SIGKILL)
    killed.run()
    assert killed.outcome() == whole.outcome()


@pytest.mark.full
def test_a_clone_has_its_own_value_in_a_buffer_unless_training_changed_that(lab):
    source = """
        import torch

        def train(trial):
            model = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1 / trial.config["k"]]))
            model.register_buffer("count", torch.tensor(0))
            trial.track(model=model)
            while True:
                trial.report({"score": 1 / model.pos_weight, "count": model.count.add_(1)})
        """
    scheduler = synchronous_pbt({"k": {"uniform": [1, 2]}}, 1)
    settings = {"num_samples": 4, "stop": {"training_iteration": 4}}
    lab.configure_source(source, scheduler=scheduler, **settings).run(cpus=1)
    assert lab.facts("trial_exploited")
    for row in lab.results():
        expected = {"score": row["config"]["k"], "count": row["training_iteration"]}
        assert row["metrics"] == pytest.approx(expected)


def test_it_passes_verify(lab):
    lines = lab.tune(
        "verify", population(lab, 9, {"schedule": "lambda"}).config
    ).stdout.splitlines()
    assert [line[:2] for line in lines] == ["ok"] * 5


def test_python_loads_the_model_that_cpp_saved(lab):
    torch = pytest.importorskip("torch")
    import tune

    lab.configure("regress", {}, "torch_worker", stop={"training_iteration": 3}).run()
    nn = torch.nn
    model = nn.Sequential(
        nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)
    )
    tune.load(lab.trials("checkpoint")[0], model=model)
    assert model[0].weight[0, 0].item() == lab.metric("first_weight")[0]
