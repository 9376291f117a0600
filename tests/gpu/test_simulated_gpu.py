"""The simulated GPU itself, and the launches that it counts."""

import sys

import pytest
from harness import ROOT
from rl_settings import SMALL

from tools.benchmarks import launches

pytestmark = [pytest.mark.simulated_gpu, pytest.mark.unsanitized]

COUNTED = """
import torch

def tensors(count, size=4, **options):
    return [torch.empty(size, device="cuda", **options) for _ in range(count)]

torch._foreach_abs_(tensors(110))
torch._foreach_neg_(tensors(111))
torch._foreach_sqrt_(tensors(1, 321 * 65536))
torch._foreach_mul_(tensors(65), tensors(65))
torch._foreach_exp_(tensors(2) + tensors(1, dtype=torch.float64))
torch._foreach_norm(tensors(3))
torch._fused_adam_(
    *(tensors(37) for _ in range(4)), [], tensors(37, ()),
    lr=0.1, beta1=0.9, beta2=0.9, weight_decay=0, eps=1, amsgrad=False, maximize=False,
)
torch.nn.functional.mse_loss(*tensors(2)).item()
tensors(1)[0].view(2, 2)[0].cpu()
"""


def test_it_follows_the_rules_of_cuda(lab):
    lab.environment["STAND_IN_GPUS"] = "1,1"
    checks = ROOT / "tests/simulated_cuda/checks.py"
    finished = lab.finish(
        lab.spawn(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", checks)
    )
    assert "9 passed" in finished.stdout


def test_a_fused_kernel_counts_as_one_only_where_cuda_has_it_as_one(lab):
    lab.environment["SIMULATED_CUDA_COUNTS"] = str(lab.folder / "counts")
    lab.finish(lab.spawn(sys.executable, "-c", COUNTED))
    lines = [line.split(" ", 2) for line in (lab.folder / "counts").read_text().splitlines()]
    assert {name.removeprefix("aten::"): int(count) for _, count, name in lines} == {
        "_foreach_abs_": 1,
        "_foreach_neg_": 2,  # more tensors than a launch takes
        "_foreach_sqrt_": 2,  # more elements
        "_foreach_mul_": 2,  # two lists leave room for fewer
        "exp_": 3,  # mixed types go one by one
        "_foreach_norm": 3,
        "_fused_adam_": 2,
        "mse_loss": 2,
        "item": 1,
        "device to host": 1,
    }


def test_the_benchmark_counts_one_iteration_without_the_start_up():
    counts = launches.counts_of_iteration("ddpg", SMALL["ddpg"])
    steps = SMALL["ddpg"]["min_sample_timesteps_per_iteration"]
    assert counts["launch", "aten::_fused_adam_"] == 2 * steps  # the actor's and the critic's
    assert launches.total(counts, "copy") < 10  # so none is in an update


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "ppo" else pytest.mark.full) for name in SMALL]
)
def test_a_stack_takes_hardly_more_launches_than_a_lone_trial(name):
    alone, stacked = (
        launches.total(launches.counts_of_iteration(name.split("_")[0], SMALL[name], n), "launch")
        for n in (1, 32)
    )
    assert alone <= stacked <= 1.5 * alone
