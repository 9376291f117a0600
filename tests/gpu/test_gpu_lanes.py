"""`trials_per_worker` on a GPU."""

import sys

import pytest
from harness import ROOT
from stacking import BUILT_INS, built_in, expect_alike, stacked_source

ON_GPU = {"resources_per_trial": {"gpu": 1}, "num_samples": 3}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name == "sac" else pytest.mark.full) for name in BUILT_INS],
)
def test_a_lane_of_a_built_in_equals_a_lone_trial(new_lab, name):
    alone, lab = (built_in(new_lab(), name, 1, trials_per_worker=n, **ON_GPU) for n in (1, 3))
    alone.run(cpus=1)
    lab.run(cpus=1)
    expect_alike(lab, alone, 1e-2)
    lab.resume("--set", "stop.training_iteration=2", "--set", "resources_per_trial.gpu=0")
    assert lab.trials("training_iteration") == [2] * 3


def test_a_python_stack_learns_on_a_gpu_as_on_the_cpu(new_lab):
    params = {"lr": {"loguniform": [1e-2, 1e-1]}}
    settings = {**ON_GPU, "trials_per_worker": 3, "stop": {"training_iteration": 3}}
    on_cpu, lab = (stacked_source(new_lab(), "Sweep = Line", params, **settings) for _ in range(2))
    on_cpu.run("--set", "resources_per_trial.gpu=0", cpus=1)
    lab.run(cpus=1)
    expect_alike(lab, on_cpu, 1e-3)
    assert all(fact["gpus"] for fact in lab.facts("trial_started"))


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_benchmark_prints_a_rate_for_each_way_to_share_a_card(lab):
    options = ["gpu-batch", "--runs=1", "--only=ppo", "--processes=2", "--lanes=2"]
    bench = lab.spawn(sys.executable, "-m", "tools.benchmarks.main", *options, cwd=ROOT)
    rows = [line.split(" | ") for line in lab.finish(bench).stdout.splitlines() if " | " in line]
    assert rows[0][3] == "2 lanes"
    assert all(float(cell.replace(",", "")) > 0 for cell in rows[1][1:4])
