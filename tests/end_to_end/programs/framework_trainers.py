"""Ordinary Lightning and Hugging Face code. Its probe moves by the rate that the optimizer uses."""

import itertools
import os
import time
from pathlib import Path

import torch

STEPS = itertools.count(1)


def stall_if_asked():
    if os.path.exists("stall_at") and next(STEPS) == int(Path("stall_at").read_text()):
        Path("stalled").touch()
        time.sleep(1000)


def split_rows():
    rows = [{"x": x, "labels": x.sum(0, keepdim=True)} for x in torch.randn(32, 3)]
    return torch.utils.data.random_split(rows, [24, 8])


class Net(torch.nn.Module):
    def __init__(self, decay):
        super().__init__()
        self.register_buffer("searched", torch.tensor([1.0, decay]))
        self.layers = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, 1))
        # Its gradient is always the same, so Adam moves it by the rate in each step.
        self.probe = torch.nn.Parameter(torch.zeros(1, dtype=torch.float64))
        self.register_buffer("rows_seen", torch.zeros(1))
        self.before = None

    def forward(self, x, labels):
        loss = (self.layers(x) - labels).square().mean()
        if self.training:
            stall_if_asked()
            self.before = self.probe.item()
            self.rows_seen += len(x)
            loss = loss - (self.probe - self.probe.detach()).sum().float()
        return {"loss": loss, "logits": self.layers(x)}

    def measures(self, optimizer):
        decay = optimizer.param_groups[0]["weight_decay"]
        moved = self.probe.item() - (self.before or 0)
        steps = optimizer.state[self.probe].get("step", 0)
        found = {"moved": moved, "decay": decay, "rows": self.rows_seen.item(), "moments": steps}
        found["buffer"] = self.searched[1]
        return {name: float(value) for name, value in found.items()}


def with_lightning(trial):
    import lightning
    import tune.lightning

    config = trial.config

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = Net(config["decay"])

        def training_step(self, batch):
            return self.net(**batch)["loss"]

        def validation_step(self, batch):
            self.log("eval_loss", self.net(**batch)["loss"])
            self.log("eval_progress", self.global_step / self.trainer.estimated_stepping_batches)
            self.log("eval_rank", float(self.global_rank))
            self.log("eval_gpu", float(self.device.type == "cuda"))
            for name, value in self.net.measures(self.trainer.optimizers[0]).items():
                self.log(f"eval_{name}", value)

        def train_dataloader(self):
            own = torch.Generator().manual_seed(1) if config.get("own_generator") else None
            rows = torch.utils.data.Subset(training, torch.randperm(24))
            return torch.utils.data.DataLoader(rows, config["batch"], shuffle=True, generator=own)

        def val_dataloader(self):
            return torch.utils.data.DataLoader(validation, 8)

        def configure_optimizers(self):
            if config.get("unfreezes"):
                return torch.optim.AdamW([self.net.probe], config["lr"], weight_decay=0)
            groups = [
                {"params": self.net.layers.parameters()},
                {"params": [self.net.probe], "weight_decay": 0},
            ]
            adam = torch.optim.AdamW(groups, config["lr"], weight_decay=config["decay"])
            if config.get("plateau"):
                plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
                    adam, patience=0, threshold=0.9
                )
                return [adam], [{"scheduler": plateau, "monitor": "eval_loss"}]
            linear = torch.optim.lr_scheduler.LinearLR(
                adam, 1, 0, self.trainer.estimated_stepping_batches
            )
            return [adam], [{"scheduler": linear, "interval": "step"}]

    callbacks = [lightning.pytorch.callbacks.ModelCheckpoint("shared", "best", monitor="eval_loss")]
    if "patience" in config:
        stopping = lightning.pytorch.callbacks.EarlyStopping
        callbacks.append(stopping("eval_loss", patience=config["patience"], min_delta=99))

    class Unfreeze(lightning.pytorch.callbacks.BaseFinetuning):
        def freeze_before_training(self, module):
            self.freeze(module.net.layers)

        def finetune_function(self, module, epoch, optimizer):
            if epoch == 1:
                self.unfreeze_and_add_param_group(module.net.layers, optimizer)

    callbacks += [Unfreeze()] if config.get("unfreezes") else []
    training, validation = split_rows()
    trainer = lightning.Trainer(
        **{"max_epochs": 4, **config.get("options", {})}, callbacks=callbacks
    )
    tune.lightning.fit(trial, trainer, Module())
    return {"last": trainer.callback_metrics["eval_loss"], "best": callbacks[0].best_model_path}


def with_transformers(trial):
    import transformers
    import tune.transformers

    config, net = trial.config, Net(trial.config["decay"])
    options = {"num_train_epochs": 4, "use_cpu": trial.device == "cpu", **config.get("options", {})}
    arguments = transformers.TrainingArguments(
        "shared",
        learning_rate=config["lr"],
        weight_decay=config["decay"],
        per_device_train_batch_size=config["batch"],
        max_grad_norm=0,
        optim="adamw_torch",
        dataloader_pin_memory=False,
        **options,
    )

    class Trainer(transformers.Trainer):
        def get_decay_parameter_names(self, model):
            return ["layers.1.weight"]

    def measures(_):
        return {**net.measures(trainer.optimizer), "gpu": float(net.probe.is_cuda)}

    stopping = transformers.EarlyStoppingCallback
    training, validation = split_rows()
    trainer = Trainer(
        net,
        arguments,
        train_dataset=training,
        eval_dataset=None if config.get("unvalidated") else validation,
        compute_metrics=measures,
        callbacks=[stopping(config["patience"], 99)] if "patience" in config else [],
    )
    tune.transformers.train(trial, trainer)
    return {
        "last": trainer.evaluate(validation)["eval_loss"],
        "best": trainer.state.best_model_checkpoint,
    }
