"""Trainables on real frameworks. Each step moves the one weight by the learning rate."""

import multiprocessing
import os
import shutil

import torch


def halving(optimizer):
    return torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.5**step)


def report(trial, weight, before, **more):
    trial.report({"score": -trial.id, "moved": weight.item() - before, "pid": os.getpid(), **more})


def with_lightning(trial):
    import lightning

    class Net(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def configure_optimizers(self):
            sgd = torch.optim.SGD(self.parameters(), trial.config["lr"])
            return [sgd], [halving(sgd)]

        def training_step(self, batch, index):
            self.before = self.weight.item()
            return -self.weight

        def on_train_epoch_end(self):
            report(trial, self.weight, self.before, children=children)

    children, start = len(multiprocessing.active_children()), {}
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=4, accelerator="cpu", **quiet)
    trial.track(
        lambda folder: trainer.save_checkpoint(folder / "last.ckpt"),
        lambda folder: start.update(ckpt_path=folder / "last.ckpt"),
    )
    loader = torch.utils.data.DataLoader([0.0], num_workers=1, persistent_workers=True)
    trainer.fit(Net(), loader, **({} if trial.config.get("starts_over") else start))


def with_hugging_face(trial):
    import transformers

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def forward(self, x):
            self.before = self.weight.item()
            return {"loss": -self.weight.sum()}

    class Report(transformers.TrainerCallback):
        def on_save(self, args, state, control, **others):
            self.latest = f"{args.output_dir}/checkpoint-{state.global_step}"
            report(trial, net.weight, net.before)

    net, reporter, start = Net(), Report(), {}
    trial.track(
        lambda folder: shutil.copytree(reporter.latest, folder / "hf"),
        lambda folder: start.update(resume_from_checkpoint=str(folder / "hf")),
    )
    arguments = transformers.TrainingArguments(
        str(trial.dir / "hf"),
        learning_rate=trial.config["lr"],
        optim="sgd",
        max_grad_norm=0,
        max_steps=4,
        save_steps=1,
        report_to="none",
        use_cpu=True,
    )
    rows = [{"x": 0.0}] * 8
    transformers.Trainer(net, arguments, train_dataset=rows, callbacks=[reporter]).train(**start)


def with_accelerate(trial):
    import accelerate

    weight = torch.nn.Parameter(torch.zeros(()))
    sgd = torch.optim.SGD([weight], trial.config["lr"])
    sgd, schedule = accelerate.Accelerator(cpu=True).prepare(sgd, halving(sgd))
    trial.track(sgd=sgd, schedule=schedule)
    while trial.iteration < 4:
        before, weight.grad = weight.item(), torch.tensor(-1.0)
        sgd.step()
        schedule.step()
        report(trial, weight, before)
