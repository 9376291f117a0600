"""Checkpoints on a GPU, and between a GPU and the CPU."""

import zlib

import pytest
import pytorch_checks
import torch
from gpu_runs import LANGUAGES, configure_in, move

import tune


def regress(lab, steps, gpu, **params):
    optimizers = {"grid_search": ["adam", "adamw", "sgd", "rmsprop", "adagrad"]}
    settings = {"stop": {"training_iteration": steps}, "resources_per_trial": {"gpu": gpu}}
    return lab.configure("regress", {"optimizer": optimizers, **params}, "torch_worker", **settings)


def test_torch_state_moves_between_devices_and_a_cuda_tensor_is_a_metric(lab):
    finished = lab.finish(
        lab.spawn(lab.build / "tests/torch_tests", "--test-suite=gpu", "--no-skip")
    )
    assert " 5 passed" in finished.stdout


def test_a_trial_on_a_gpu_resumes_bit_for_bit_with_its_cuda_generator(new_lab):
    whole, halved = regress(new_lab(), 20, 0.5), regress(new_lab(), 10, 0.5)
    whole.run()
    halved.run()
    halved.resume("--set", "stop.training_iteration=20")
    assert halved.outcome() == whole.outcome()
    assert set(whole.metric("device")) == {"cuda:0"}


@pytest.mark.parametrize(("first", "then"), [(0.5, 0), (0, 0.5)])
def test_an_experiment_goes_on_on_another_kind_of_device(new_lab, first, then):
    whole, moved = regress(new_lab(), 6, first, dropout=0), regress(new_lab(), 5, first, dropout=0)
    whole.run()
    moved.run()
    move(moved, then, 6)
    assert set(moved.metric("device")) == {"cuda:0" if then else "cpu"}
    assert moved.metric("first_weight") == pytest.approx(whole.metric("first_weight"), abs=1e-4)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"adam": {"fused": True}, "schedule": "exponential"},
        pytest.param({"adam": {"capturable": True}}, marks=pytest.mark.full),
    ],
    ids=["plain", "fused", "capturable"],
)
def test_pytorch_under_pbt_on_a_gpu_resumes_bit_for_bit_and_moves_to_the_cpu_and_back(
    new_lab, params
):
    whole, halved = (
        pytorch_checks.population(new_lab(), steps, params, resources_per_trial={"gpu": 0.25})
        for steps in (12, 5)
    )
    whole.run()
    pytorch_checks.check_rates(whole)
    assert set(whole.metric("device")) == {"cuda:0"}
    halved.run()
    halved.resume("--set", "stop.training_iteration=12")
    assert halved.outcome() == whole.outcome()
    if "capturable" not in params.get("adam", {}):  # which torch refuses on a CPU
        for gpu, device, steps in ((0, "cpu", 14), (0.25, "cuda:0", 16)):
            move(halved, gpu, steps)
            pytorch_checks.check_rates(halved)
            assert set(halved.metric("device")) == {device}


@pytest.mark.parametrize("language", LANGUAGES)
def test_state_that_is_built_at_the_first_step_returns_to_the_gpu_even_by_way_of_the_cpu(
    new_lab, language
):
    whole, moved = (
        configure_in(language, new_lab(), "lazy", stop={"training_iteration": steps})
        for steps in (5, 2)
    )
    whole.run()
    moved.run()
    move(moved, 0.5, 3)
    assert moved.outcome() == whole.outcome()[:3]
    move(moved, 0, 4)
    move(moved, 0.5, 5)
    assert [row["metrics"]["device"] for row in moved.results()[2:]] == ["cuda:0", "cpu", "cuda:0"]
    assert moved.metric("score") == pytest.approx(whole.metric("score"), abs=1e-4)


def test_a_grad_scaler_and_cuda_generators_go_on_after_a_stay_on_the_cpu(new_lab):
    whole, moved = (
        configure_in("Python", new_lab(), "scaled", stop={"training_iteration": steps})
        for steps in (3, 2)
    )
    whole.run()
    moved.run()
    move(moved, 0, 3)
    move(moved, 0.5, 4)
    assert whole.metric("score") == [32]
    assert moved.trials("metrics") == whole.trials("metrics")


def test_a_checkpoint_from_a_gpu_opens_in_a_program_that_has_none(lab):
    params = {"lr": 0.01}
    settings = {"stop": {"training_iteration": 2}, "resources_per_trial": {"gpu": 1}}
    lab.configure_python("regress", params, "pytorch_worker.py", **settings).run()
    nn = torch.nn
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    tune.load(lab.trials("checkpoint")[0], model=model, optimizer=optimizer)
    weights = nn.utils.parameters_to_vector(model.parameters()).detach()
    assert [zlib.crc32(weights.numpy().tobytes())] == lab.metric("weights")
    assert [state["step"] for state in optimizer.state.values()] == [2] * 6
