"""The tests that need a real GPU, and a build with CUDA."""

import subprocess

import pytest
import pytorch_checks
from harness import wait_for
from rl_settings import SMALL, check_exploits_and_a_resume


def nvidia_smi(*arguments):
    try:
        finished = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True)
    except OSError:
        return []
    return finished.stdout.splitlines() if finished.returncode == 0 else []


pytestmark = pytest.mark.skipif(not nvidia_smi("--list-gpus"), reason="there is no NVIDIA GPU")


def regress(lab, steps, gpu, **params):
    optimizers = {"grid_search": ["adam", "adamw", "sgd", "rmsprop", "adagrad"]}
    settings = {"stop": {"training_iteration": steps}, "resources_per_trial": {"gpu": gpu}}
    return lab.configure("regress", {"optimizer": optimizers, **params}, "torch_worker", **settings)


def test_torch_state_moves_between_devices_and_a_cuda_tensor_is_a_metric(lab):
    finished = lab.finish(
        lab.spawn(lab.build / "tests/torch_tests", "--test-suite=gpu", "--no-skip")
    )
    assert " 4 passed" in finished.stdout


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
    moved.resume("--set", "stop.training_iteration=6", "--set", f"resources_per_trial.gpu={then}")
    assert set(moved.metric("device")) == {"cuda:0" if then else "cpu"}
    assert moved.metric("first_weight") == pytest.approx(whole.metric("first_weight"), abs=1e-4)


def test_a_clone_on_a_gpu_has_its_perturbed_rate_and_its_donors_moments(lab):
    scheduler = {
        "type": "pbt",
        "hyperparam_mutations": {"lr": {"loguniform": [1e-4, 1e-1]}},
        "synch": True,
    }
    settings = {"stop": {"training_iteration": 6}, "resources_per_trial": {"gpu": 0.5}}
    lab.configure(
        "regress", {"lr_decay": 1}, "torch_worker", num_samples=4, scheduler=scheduler, **settings
    ).run()
    rows = lab.results()
    assert len(lab.facts("trial_exploited")) == 5
    assert all(row["metrics"]["lr"] == row["config"]["lr"] for row in rows)
    assert {row["metrics"]["moments_before"] for row in rows if row["training_iteration"] > 1} <= {
        row["metrics"]["moments"] for row in rows
    }
    assert set(lab.metric("device")) == {"cuda:0"}


@pytest.mark.parametrize("name", SMALL)
def test_each_rl_algorithm_goes_through_exploits_and_a_resume_on_a_gpu(new_lab, name):
    check_exploits_and_a_resume(new_lab, name, resources_per_trial={"gpu": 0.25})


@pytest.mark.parametrize(
    "params",
    [{}, {"adam": {"fused": True}, "schedule": "exponential"}, {"adam": {"capturable": True}}],
    ids=str,
)
def test_pytorch_under_pbt_on_a_gpu_resumes_bit_for_bit_and_goes_on_on_the_cpu(new_lab, params):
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
        halved.resume("--set", "stop.training_iteration=14", "--set", "resources_per_trial.gpu=0")
        pytorch_checks.check_rates(halved)
        assert set(halved.metric("device")) == {"cpu"}


def test_a_worker_that_leaks_device_memory_is_replaced(lab):
    params = {"mb": {"grid_search": [0, 1, 512, 0]}}
    lab.configure("leak_on_device", params, "torch_worker", resources_per_trial={"gpu": 1}).run(
        cpus=1
    )
    pids = lab.metric("pid")
    assert pids[0] == pids[1] == pids[2] != pids[3]


def test_four_fashion_trials_share_one_card_with_one_cuda_context_a_worker(lab):
    card = nvidia_smi("--query-gpu=uuid", "--format=csv,noheader")[0]

    def contexts():
        return len(nvidia_smi("--id", card, "--query-compute-apps=pid", "--format=csv,noheader"))

    before = contexts()
    settings = {"metric": "accuracy", "num_samples": 8, "resources_per_trial": {"gpu": 0.25}}
    process = lab.configure("fashion_mlp", {"epochs": 3}, None, **settings).start(
        "--gpus", card, cpus=8
    )
    counts = []
    wait_for(lambda: counts.append(contexts() - before) or process.poll() is not None)
    lab.finish(process)
    assert min(lab.metric("accuracy")) > 0.8
    assert len({fact["pid"] for fact in lab.facts("trial_started")}) == 4
    if max(counts) == 0:
        pytest.skip("the trials ran, but nvidia-smi lists no processes here to count contexts by")
    assert max(counts) == 4
