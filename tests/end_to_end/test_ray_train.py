"""Ray Train's TorchTrainer, and Ray's callback for Lightning."""

import pytest
from ray_scripts import run_script

pytestmark = pytest.mark.unsanitized

GROUP = """
import torch
import ray.train.torch
from ray.train import RunConfig, ScalingConfig

def train(config):
    context = ray.train.get_context()
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    first, model.weight.data[0, 0] = loaded(ray.train.get_checkpoint(), (0, 0))
    model = ray.train.torch.prepare_model(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=config["lr"])
    rows = torch.utils.data.DataLoader(torch.arange(1.0, 5).view(4, 1), batch_size=2)
    for epoch in range(first, config["epochs"]):
        for batch in ray.train.torch.prepare_data_loader(rows):
            optimizer.zero_grad()
            (-model(batch).mean()).backward()
            optimizer.step()
        weight = model.module.weight.item()
        checkpoint = saved([epoch + 1, weight]) if context.get_world_rank() == 0 else None
        ray.train.report({"score": weight, "rows": batch.flatten()}, checkpoint=checkpoint)

def trainer(**config):
    return ray.train.torch.TorchTrainer(
        train,
        train_loop_config=config,
        scaling_config=ScalingConfig(num_workers=2),
        run_config=RunConfig(name="mine"),
    )

ray.init(num_cpus=2)
"""


def test_two_workers_share_the_data_and_average_their_gradients_in_a_search(lab):
    source = """
    space = {"train_loop_config": {"lr": tune.grid_search([1, 2])}}
    results = fit(trainer(epochs=2), space)
    assert [(each.metrics["score"], each.metrics["rows"]) for each in results] == [
        (5, [1, 3]), (10, [1, 3])]
    assert loaded(results.get_best_result().checkpoint) == [2, 10]
    """
    run_script(lab, GROUP, source)


@pytest.mark.full
def test_a_trainer_under_a_used_name_goes_on_and_an_error_is_raised(lab):
    source = """
    assert trainer(lr=1, epochs=1).fit().metrics["score"] == 2.5
    assert trainer(lr=2, epochs=2).fit().metrics["score"] == 7.5
    with pytest.raises(ray.train.TrainingFailedError, match="KeyError"):
        trainer().fit()
    """
    run_script(lab, GROUP, source)


LIGHTNING = """
import lightning, torch

class Model(lightning.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.weight, self.lr = torch.nn.Parameter(torch.zeros(())), lr

    def training_step(self, batch):
        return -self.weight * batch.mean()

    def validation_step(self, batch):
        self.log("val/score", self.weight.item(), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.lr)

def lightning_trainer(**options):
    return lightning.Trainer(max_epochs=4, logger=False, enable_checkpointing=False, **options)

def rows():
    return torch.utils.data.DataLoader(torch.ones(2), batch_size=2)

def weight_in(checkpoint, name):
    return torch.load(f"{checkpoint.path}/{name}")["state_dict"]["weight"].item()
"""


def test_lightnings_callback_reports_and_saves_after_each_validation(lab):
    source = """
    from ray.tune.integration.pytorch_lightning import TuneReportCheckpointCallback

    def train(config):
        callback = TuneReportCheckpointCallback({"score": "val/score"})
        lightning_trainer(callbacks=[callback]).fit(Model(config["lr"]), rows(), rows())

    scheduler = tune.schedulers.ASHAScheduler(max_t=4)
    space = {"lr": tune.grid_search([2, 1])}
    results = fit(train, space, scheduler=scheduler, max_concurrent_trials=1)
    assert [list(each.metrics_dataframe["score"]) for each in results] == [[2, 4, 6, 8], [1]]
    assert weight_in(results.get_best_result().checkpoint, "checkpoint") == 8
    """
    run_script(lab, LIGHTNING, source)


@pytest.mark.full
def test_lightning_runs_on_a_torch_trainers_workers(lab):
    source = """
    from ray.train import lightning as on_ray
    from ray.train.torch import TorchTrainer

    def train():
        trainer = lightning_trainer(
            strategy=on_ray.RayDDPStrategy(),
            plugins=[on_ray.RayLightningEnvironment()],
            callbacks=[on_ray.RayTrainReportCallback()],
        )
        on_ray.prepare_trainer(trainer).fit(Model(0.5), rows(), rows())
        assert trainer.world_size == 2

    result = TorchTrainer(train, scaling_config=ray.train.ScalingConfig(num_workers=2)).fit()
    assert result.metrics["val/score"] == weight_in(result.checkpoint, "checkpoint.ckpt") == 2
    """
    run_script(lab, LIGHTNING, source)
