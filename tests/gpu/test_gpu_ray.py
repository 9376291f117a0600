"""Two scripts that fail under Ray Tune."""

import pytest
from ray_scripts import run_script

pytestmark = pytest.mark.unsanitized


def test_asha_reuses_a_process_whose_clean_up_is_slow(lab):
    source = """
    import torch
    from ray.tune.schedulers import ASHAScheduler

    def train(config):
        weight = torch.full((1,), config["x"], device="cuda")
        try:
            for step in range(1, 5):
                tune.report({"score": (weight * step).item()})
        finally:
            time.sleep(3)
            open("cleaned", "w").close()

    ray.init(num_cpus=1, num_gpus=1)
    results = tune.Tuner(
        tune.with_resources(train, {"cpu": 1, "gpu": 1}),
        param_space={"x": tune.grid_search([2.0, 1.0, 3.0])},
        tune_config=tune.TuneConfig(
            reuse_actors=True, scheduler=ASHAScheduler(metric="score", mode="max", max_t=4)
        ),
        run_config=tune.RunConfig(name="mine"),
    ).fit()
    assert not results.errors
    assert results.get_best_result("score", "max").metrics["score"] == 12
    """
    run_script(lab, source)
    assert lab.trials("training_iteration") == [4, 1, 4]
    assert len(set(lab.metric("pid"))) == 1
    assert len(list(lab.dir.glob("trials/*/cleaned"))) == 3


def test_a_torch_trainer_reports_a_tensor_that_is_on_the_gpu(lab):
    source = """
    import torch
    import ray.train.torch

    def train(config):
        model = ray.train.torch.prepare_model(torch.nn.Linear(1, 1, bias=False))
        torch.nn.init.ones_(model.weight)
        optimizer = torch.optim.SGD(model.parameters(), lr=config["lr"])
        rows = torch.utils.data.DataLoader(torch.ones(3, 1))
        for batch in ray.train.torch.prepare_data_loader(rows):
            loss = model(batch).square().sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            ray.train.report({"loss": loss, "device": loss.device.type})

    result = ray.train.torch.TorchTrainer(
        train, train_loop_config={"lr": 0.25}, scaling_config=ray.train.ScalingConfig(use_gpu=True)
    ).fit()
    assert (result.metrics["loss"], result.metrics["device"]) == (0.25**2, "cuda")
    assert not torch.cuda.is_initialized()
    """
    run_script(lab, source)
