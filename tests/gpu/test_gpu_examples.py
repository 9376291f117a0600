"""The configs that users begin with, on a quarter of a GPU."""

import subprocess
import sys
import warnings

import pytest
from driving import script
from harness import ROOT, wait_for
from manual import examples

SHARE = ["--set", "resources_per_trial.gpu=0.25"]
IN_PYTHON = f'trainable={{"python": "{ROOT}/tools/benchmarks/fashion_torch.py:train"}}'


def run_on_one_card(lab, gpus, config, *changes):
    """Runs four trials at a time, and checks that each worker had one CUDA context."""
    card = gpus.cards[0]
    query = ["nvidia-smi", "--id", card.uuid, "--query-compute-apps=pid", "--format=csv,noheader"]

    def contexts():
        pids = subprocess.check_output(query, env=gpus.environment).split()
        return len({*map(int, pids)} & {*lab.processes()})

    counts = []
    lab.config = ROOT / "configs" / config
    settings = [word for change in changes for word in ("--set", change)]
    process = lab.start("--gpus", card.id, *SHARE, *settings, "--quiet", cpus=8)
    wait_for(lambda: counts.append(contexts()) or process.poll() is not None, 1800, 0.2)
    lab.finish(process)
    assert {fact["gpus"] for fact in lab.facts("trial_started")} == {card.id}
    assert len({fact["pid"] for fact in lab.facts("trial_started")}) == 4
    if max(counts) == 0 and not gpus.is_simulated:
        warnings.warn(
            "nvidia-smi lists none of our processes here to count contexts by", stacklevel=1
        )
    else:
        assert max(counts) == 4


def test_the_quickstart_shortened(lab, gpus):
    run_on_one_card(lab, gpus, "quickstart.json", "num_samples=8", "scheduler.max_t=3")
    assert lab.best()["metrics"]["accuracy"] > 0.84
    assert {1, 3} <= set(lab.trials("training_iteration"))


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_whole_quickstart_reaches_88_percent(lab, gpus):
    run_on_one_card(lab, gpus, "quickstart.json")
    assert lab.best()["metrics"]["accuracy"] >= 0.88


@pytest.mark.parametrize("changes", [[], [IN_PYTHON]], ids=["C++", "Python"])
def test_pbt_on_fashion_mnist(lab, gpus, changes):
    shorter = ["stop.training_iteration=3", "scheduler.synch=true", "param_space.model.width=64"]
    run_on_one_card(lab, gpus, "fashion_pbt.json", *shorter, *changes)
    assert len(lab.facts("trial_exploited")) == 2
    assert lab.best()["metrics"]["accuracy"] > 0.82
    assert not changes or set(lab.metric("device")) == {"cuda:0"}


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_benchmark_prints_a_table_of_trials_that_learn_alike(lab):
    options = ["gpu", "--runs=1", "--trials=2", "--epochs=1", "--at-once=2"]
    bench = lab.spawn(sys.executable, "-m", "tools.benchmarks.main", *options, cwd=ROOT)
    rows = [line.split(" | ") for line in lab.finish(bench).stdout.splitlines() if " | " in line]
    assert rows[1][:2] == ["| 2", "no"]
    assert all(75 < float(cell.rstrip("% |")) < 90 for cell in rows[-1][2:])


def test_the_python_tutorial(lab):
    for library in ("pandas", "sklearn"):  # a host for the GPU kit may lack them
        pytest.importorskip(library)
    checks = """
assert first.best().metrics["accuracy"] > 0.93 and len(more.dataframe()) == 120
assert pbt.best().metrics["accuracy"] > 0.93
assert accuracy(model, "cpu") == pbt.best().metrics["accuracy"]
print(pbt.dir)
"""
    finished = lab.python("\n".join(examples("python-tutorial", "python")) + checks)
    assert "has changed" not in finished.stderr
    lab.dir = lab.folder / finished.stdout.splitlines()[-1]
    assert lab.facts("trial_exploited")
    assert all(fact["gpus"] for fact in lab.facts("trial_started"))


def test_tensors_of_the_driver_arrive_on_the_trials_device(lab):
    source = """
    import torch
    on_gpu, large = torch.arange(6.0).cuda()[::2], torch.ones(10**6, dtype=torch.bfloat16)
    model = torch.nn.Linear(2, 1)
    weights, leaf = model.state_dict(), torch.ones(1, requires_grad=True)
    before = model.weight.sum().item()
    def train(trial):
        assert str(on_gpu.device) == trial.device and not large.is_cuda
        assert model.weight.requires_grad and model.weight.sum().item() == before
        (2 * leaf).backward()
        assert leaf.grad == 2
        model.weight.data += 1
        assert torch.equal(weights["weight"], model.weight)
        large.add_(1)
        return {"score": on_gpu.sum().item() + large[-1].item()}
    for gpu in (0, 1):
        results = run(train, num_samples=2, cpus=1, dir=None, resources_per_trial={"gpu": gpu})
        assert [trial.score for trial in results.trials] == [8, 8]
    """
    lab.python(script(source))
