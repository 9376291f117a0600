"""`tune best --save`, and what opens its files without tune."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT
from manual import examples
from rl_settings import RETURN, SMALL

pytestmark = pytest.mark.unsanitized

NETS = """
import argparse, torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.module = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3))
        self.embedding, self.head = nn.Embedding(4, 4), nn.Linear(4, 4).bfloat16().float()
        self.head.weight = self.embedding.weight

def made():
    torch.manual_seed(1)
    return Net().to(memory_format=torch.channels_last)

class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")

def train(trial):
    model = made()
    optimizer = torch.optim.Adam(model.parameters())
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    trial.track(plain=model, compiled=torch.compile(model, backend="eager"), optimizer=optimizer,
                parallel=nn.DataParallel(model), plateau=plateau)
    (folder := trial.dir / "own").mkdir()
    torch.save(model.state_dict(), folder / "weights.pth")
    torch.save({"state_dict": model.state_dict(), "optimizer": optimizer.state_dict(),
                "options": argparse.Namespace(x=1), "trap": Trap()}, folder / "last.ckpt")
    torch.save({"run": {"whole": model}}, folder / "all.bin")
    trial.report({"score": 1}, checkpoint=folder)
"""


def without_tune(lab, source):
    check = "import importlib.util; assert not importlib.util.find_spec('tune')\n"
    return lab.finish(lab.spawn(sys.executable, "-c", check + source)).stdout


def test_each_module_loads_with_load_state_dict_however_it_was_wrapped_or_saved(lab):
    lab.configure_source(NETS).run()
    saved = lab.tune("best", lab.dir, "--save", "model")
    assert saved.stderr == ""
    shutil.rmtree(lab.dir)
    names = ["compiled", "model", "parallel", "plain", "weights", "whole"]
    assert sorted(file.stem for file in lab.folder.glob("model/*.safetensors")) == names
    assert not (lab.folder / "sprung").exists()
    without_tune(
        lab,
        f"""
import safetensors.torch, torch, train
for name in {names}:
    net = train.Net()
    net.load_state_dict(safetensors.torch.load_file(f"model/{{name}}.safetensors"))
    torch.testing.assert_close(net.state_dict(), train.made().state_dict(), rtol=0, atol=0)
""",
    )


LANGUAGE_MODEL = """
import torch, transformers

def made():
    sizes = {"vocab_size": 8, "n_embd": 4, "n_layer": 1, "n_head": 1, "n_positions": 4}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))

def train(trial):
    import tune.transformers

    rows = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 8
    steps = {"eval_strategy": "steps", "eval_steps": 6} if trial.config["validates"] else {}
    arguments = transformers.TrainingArguments("out", per_device_train_batch_size=4, use_cpu=True,
        num_train_epochs=9, learning_rate=0.01, save_strategy="no", **steps)
    trainer = transformers.Trainer(made(), arguments, None, rows, rows if steps else None)
    tune.transformers.train(trial, trainer)
"""


def test_a_trainer_is_retrained_for_as_many_epochs_without_validation_and_saved_with_its_ties(lab):
    lab.environment["HF_HUB_OFFLINE"] = "1"
    settings = {"metric": "eval_loss", "mode": "min", "stop": {"training_iteration": 2}}
    lab.configure_source(LANGUAGE_MODEL, {"validates": True}, **settings).run()
    assert lab.best()["metrics"]["epoch"] == 6
    lab.tune("retrain", lab.dir, "--to", "final", "--set", "param_space.validates=false")
    lab.dir = lab.folder / "final"
    assert lab.best("--save", "model")["metrics"]["epoch"] == 6
    without_tune(
        lab,
        "import safetensors.torch, train\n"
        "train.made().load_state_dict(safetensors.torch.load_file('model/model.safetensors'))",
    )


def test_it_replaces_only_an_earlier_save_and_refuses_a_missing_or_damaged_checkpoint(new_lab):
    lab = new_lab().configure("walk", {"steps": 2, "track": True})
    lab.run()
    for _ in range(2):
        best = lab.best("--save", "model")
    assert json.loads((lab.folder / "model/config.json").read_text()) == best["config"]
    assert json.loads((lab.folder / "model/metrics.json").read_text()) == best["metrics"]
    (lab.folder / "model/notes.txt").write_text("mine")
    for taken in ("model", "model/notes.txt", lab.dir):
        lab.tune("best", lab.dir, "--save", taken, status=2)
    assert (lab.folder / "model/notes.txt").exists()

    file = next(each for each in Path(best["checkpoint"]).rglob("[!.]*") if each.is_file())
    file.write_text("changed")
    assert "damaged" in lab.tune("best", lab.dir, "--save", "other", status=1).stderr
    assert not (lab.folder / "other").exists()
    unsaved = new_lab().configure("walk", {"steps": 2})
    unsaved.run()
    assert "no checkpoint" in unsaved.tune("best", unsaved.dir, "--save", "x", status=1).stderr


def test_the_saved_fashion_mlp_has_its_accuracy_in_python_and_loads_in_plain_libtorch(lab):
    lab.configure("fashion_mlp", {"epochs": 1}, None, metric="accuracy").run()
    best = lab.best("--save", "model")
    check = f"""
import gzip, pathlib
def read(kind, skipped):
    (file,) = pathlib.Path("{lab.build}/share/tune/fashion-mnist").glob(f"train*{{kind}}*")
    data = file.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\\x1f\\x8b" else data
    return torch.frombuffer(bytearray(data[skipped:]), dtype=torch.uint8)
guesses = net(read("images", 16).view(-1, 784)[50000:] / 255).argmax(1)
print((guesses == read("labels", 8)[50000:]).float().mean().item())
print(net(torch.ones(784)).sum().item())
"""
    accuracy, output = map(
        float, without_tune(lab, examples("shipping", "python")[1] + check).split()
    )
    assert accuracy == pytest.approx(best["metrics"]["accuracy"], abs=2e-4)
    plain = lab.spawn(lab.build / "tests/load_weights", "model/model.safetensors")
    assert float(lab.finish(plain).stdout) == pytest.approx(output, rel=1e-4)


def actions_in_cpp(lab, checkpoint, observations):
    lines = "".join(f"{each.tolist()}\n" for each in observations)
    printed = subprocess.check_output(
        [lab.build / "tests/rl_worker", checkpoint], input=lines, text=True
    )
    return np.array(list(map(json.loads, printed.splitlines())))


def onnx_policy(folder):
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    return lambda observations: session.run(["action"], {"observation": observations})[0]


def returns_in_gymnasium(policy, name, episodes):
    import gymnasium

    environment, returns = gymnasium.make(name), np.zeros(episodes)
    for episode in range(episodes):
        observation, has_ended = environment.reset(seed=episode)[0], False
        while not has_ended:
            observation, reward, *ends, _ = environment.step(policy(observation[None])[0])
            returns[episode], has_ended = returns[episode] + reward, any(ends)
    return returns


FILTER = {"observation_filter": "MeanStdFilter"}
SWING = {"env": "Pendulum-v1", "gamma": 0.95, "lr": 0.002}
NARROW = {"model": {"fcnet_hiddens": [64, 64]}, "train_batch_size": 64}


@pytest.mark.parametrize(
    ("name", "params", "steps", "least"),
    [
        ("ppo", {"env": "CartPole-v1", "model": {"fcnet_activation": "relu"}, **FILTER}, 2, 100),
        ("ppo", {**SWING, **FILTER}, 15, -600),
        ("sac", {**SWING, **NARROW, **FILTER}, 7, -600),
        ("ddpg", {**SWING, **NARROW}, 7, -600),
    ],
)
def test_a_saved_policy_earns_its_evaluations_return_in_gymnasium(lab, name, params, steps, least):
    episodes = 40
    evaluation = {"evaluation_interval": steps, "evaluation_duration": episodes}
    settings = {"metric": f"evaluation/{RETURN}", "stop": {"training_iteration": steps}}
    lab.configure(name, {**params, **evaluation}, None, **settings).run()
    best = lab.best("--save", "model")
    reported = best["metrics"]["evaluation"]["env_runners"]["episode_return_mean"]
    policy = onnx_policy(lab.folder / "model")
    returns = returns_in_gymnasium(policy, params["env"], episodes)
    print(
        f"reported {reported:.1f}, in Gymnasium {returns.mean():.1f}, deviation {returns.std():.1f}"
    )
    assert reported > least
    assert abs(returns.mean() - reported) <= 3 * returns.std() * (2 / episodes) ** 0.5

    if params["env"] == "Pendulum-v1":
        without_tune(lab, examples("shipping", "python")[2])
    size = 4 if params["env"] == "CartPole-v1" else 3
    observations = np.random.default_rng(0).normal(size=(50, size)).astype(np.float32)
    for folder in (best["checkpoint"], lab.folder / "model"):
        actions = actions_in_cpp(lab, folder, observations)
        assert actions == pytest.approx(policy(observations).reshape(actions.shape), abs=1e-4)


def test_a_policy_acts_within_a_box_that_is_not_about_zero(lab):
    params = {**SMALL["sac"], "env": "Dart", "env_config": {"penalty": 1}, "lr": 0.02}
    lab.configure("sac", params, "rl_worker", metric=RETURN, stop={"training_iteration": 5}).run()
    ((first, second),) = actions_in_cpp(lab, lab.best()["checkpoint"], np.ones((1, 1)))
    assert -1 <= first <= 0
    assert second == pytest.approx(11.5, abs=0.25)


def test_the_checkpoints_of_the_first_release_give_weights_and_policies(lab):
    with tarfile.open(ROOT / "tests/end_to_end/format_1_built_ins.tar.xz") as archive:
        archive.extractall(lab.folder / "old", filter="data")
    found = sorted(file.parent for file in lab.folder.glob("old/**/experiment.json"))
    assert found
    for index, experiment in enumerate(found):
        out = lab.folder / f"model_{index}"
        config = json.loads(lab.tune("best", experiment, "--save", out, "--json").stdout)["config"]
        assert (out / ("actor.safetensors" if "env" in config else "model.safetensors")).exists()
        if "env" in config:
            seen = np.ones((1, 4 if config["env"] == "CartPole-v1" else 3), np.float32)
            assert actions_in_cpp(lab, out, seen).ravel() == pytest.approx(
                onnx_policy(out)(seen).ravel(), abs=1e-5
            )
