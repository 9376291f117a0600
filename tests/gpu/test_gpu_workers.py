"""Workers that keep a GPU: metrics, reuse, memory and sharing."""

import shutil

import pytest
from gpu_runs import LANGUAGES, configure_in
from manual import examples

from tools.benchmarks.cards import MPS_CONTROL


def test_a_cuda_tensor_is_a_metric(lab):
    configure_in("Python", lab, "metrics").run()
    assert lab.trials("metrics") == [{"score": 0.5, "all": {"hits": 3, "any": True}, "h": 0.5}]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_function_is_reused_under_asha_and_equals_one_in_a_new_process(new_lab, gpus, language):
    def run(**settings):
        lab = new_lab()
        params = {"lr": {"grid_search": [0.03, 1e-4, 1e-5, 0.1]}}
        settings |= {
            "scheduler": {"type": "asha", "max_t": 8, "grace_period": 2, "reduction_factor": 2},
            "resources_per_trial": {"gpu": 1},
        }
        if language == "C++":
            lab.configure("regress", params, "torch_worker", **settings)
        else:
            lab.configure_python("regress", params, "pytorch_worker.py", **settings)
        lab.run("--gpus", gpus.cards[0].id)
        return lab

    reused, fresh = run(), run(reuse_actors=False)
    assert (len(set(reused.metric("pid"))), len(set(fresh.metric("pid")))) == (1, 4)
    assert reused.outcome() == fresh.outcome()
    assert min(reused.trials("training_iteration")) < max(reused.trials("training_iteration")) == 8
    assert set(reused.metric("device")) == {"cuda:0"}


def test_a_cached_value_that_starts_cuda_leaves_the_trial_its_own_draws(new_lab):
    reused, fresh = (
        configure_in("Python", new_lab(), "draw_after_caching", num_samples=2, reuse_actors=reuse)
        for reuse in (True, False)
    )
    reused.run(cpus=1)
    fresh.run()
    assert reused.metric("score") == fresh.metric("score")
    assert len(set(fresh.metric("score"))) == 2


def test_a_script_that_picks_card_0_as_it_is_imported_stays_on_its_own(lab, gpus):
    (lab.folder / "train.py").write_text(
        "import os\n"
        "os.environ['CUDA_VISIBLE_DEVICES'] = '0'\n"
        "def train(trial):\n"
        "    return {'score': 1, 'sees': os.environ['CUDA_VISIBLE_DEVICES']}\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None, resources_per_trial={"gpu": 1})
    lab.run("--gpus", gpus.cards[-1].uuid)
    assert lab.metric("sees") == [gpus.cards[-1].uuid]


@pytest.mark.parametrize("language", LANGUAGES)
def test_leaked_device_memory_replaces_a_worker_but_a_cublas_workspace_does_not(lab, language):
    lab.environment["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # 32 MiB, as on an H100
    configure_in(language, lab, "multiply", {"mb": {"grid_search": [0, 1, 512, 0]}}).run(cpus=1)
    pids = lab.metric("pid")
    assert pids[0] == pids[1] == pids[2] != pids[3]


def test_a_trial_that_runs_out_of_memory_gets_more_until_it_has_the_whole_card(lab):
    configure_in("Python", lab, "hog").run(status=1)
    failures = lab.facts("attempt_failed")
    assert [fact["sequel"] for fact in failures] == ["retry_larger", "give_up"]
    assert "CUDA out of memory" in failures[0]["error"]


def test_trials_share_a_card_under_mps_as_the_manual_starts_it(lab, gpus):
    if not shutil.which(MPS_CONTROL, path=gpus.environment["PATH"]):
        pytest.skip(f"there is no {MPS_CONTROL}")
    configure_in("C++", lab, "multiply", {"mb": 0}, num_samples=4, max_concurrent_trials=2)
    lab.environment |= {"CUDA_VISIBLE_DEVICES": gpus.cards[-1].id}
    lab.dir = lab.folder / "tune_results/config"
    lab.shell(f"trap 'echo quit | {MPS_CONTROL}' ERR\n" + examples("gpus", "sh")[1])
    assert {fact["gpus"] for fact in lab.facts("trial_started")} == {gpus.cards[-1].uuid}
    assert (lab.metric("score"), len(set(lab.metric("pid")))) == ([512] * 4, 2)


@pytest.mark.simulated_gpu
def test_an_exclusive_card_fails_no_trial_that_asks_for_a_share(lab):
    lab.environment["STAND_IN_GPUS"] = "16:exclusive"
    configure_in("C++", lab, "multiply", {"mb": 0}, num_samples=4)
    assert "exclusive compute mode takes one trial at a time" in lab.run().stderr
    assert (lab.metric("score"), len(set(lab.metric("pid")))) == ([512] * 4, 1)


@pytest.mark.real_gpu("device-side asserts")
def test_a_failed_kernel_costs_its_own_trial_and_worker_alone(lab):
    configure_in("Python", lab, "look_up", {"row": {"grid_search": [0, 9, 1]}}, gpu=1)
    lab.run(cpus=1, status=1)
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED"]
    assert len({fact["pid"] for fact in lab.facts("trial_started")}) == 2


@pytest.mark.real_gpu("NCCL")
def test_a_group_reduces_over_nccl_and_is_reused(lab, gpus):
    resources = {"workers": len(gpus.cards), "gpu": 1}
    lab.configure_python(
        "all_reduce", {}, "gpu_worker.py", num_samples=3, resources_per_trial=resources
    ).run()
    assert (lab.metric("score"), len(set(lab.metric("pid")))) == ([len(gpus.cards)] * 3, 1)
