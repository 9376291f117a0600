"""Real workers are placed on the GPUs that a stand-in NVML library reports."""

import socket
import sys
from collections import Counter

import pytest
from harness import ROOT


def uuid(card):
    return f"GPU-{str(card) * 8}-0000"


@pytest.fixture
def with_cards(lab):
    def install(cards, visible=None):
        lab.environment.update(
            LD_LIBRARY_PATH=str(lab.build / "tests/nvml"),
            STAND_IN_GPUS=cards,
            CUDA_VISIBLE_DEVICES=visible,
            CUDA_DEVICE_ORDER=None,
            CUDA_MPS_PIPE_DIRECTORY=str(lab.folder),
        )
        return lab

    return install


@pytest.fixture
def start_mps(lab):
    """Starts a stand-in for the daemon, under the lab's CUDA_VISIBLE_DEVICES."""
    control = ROOT / "tests/simulated_cuda/bin/nvidia-cuda-mps-control"
    yield lambda: lab.finish(lab.spawn(control, "-d"))
    lab.finish(lab.spawn("sh", "-c", 'echo quit | "$0"', control))


def workers_by_device(lab):
    pairs = set(zip(lab.metric("gpus"), lab.metric("pid")))
    assert len(pairs) == len(set(lab.metric("pid"))), "a worker keeps its devices for life"
    return Counter(device for device, _ in pairs)


@pytest.mark.parametrize(
    ("visible", "devices"),
    [
        ("2,5", ["2", "5"]),
        (f"{uuid(4)},GPU-11", [uuid(4), uuid(1)]),
        (None, [uuid(card) for card in range(6)]),
    ],
)
def test_only_the_visible_devices_are_used(with_cards, visible, devices):
    lab = with_cards("16,16,16,16,16,16", visible)
    lab.configure(
        "meet", {"peers": len(devices)}, num_samples=12, resources_per_trial={"gpu": 1}
    ).run(cpus=9)
    assert workers_by_device(lab) == Counter(devices)
    assert set(lab.metric("device")) == {"cuda:0"}


@pytest.mark.parametrize(("cards", "visible"), [("16", ""), (None, None)])
def test_with_no_device_a_gpu_request_fails_at_once(with_cards, cards, visible):
    lab = with_cards(cards, visible).configure("walk", resources_per_trial={"gpu": 0.5})
    assert "asks for 0.5 GPUs, but this run has 0 GPUs" in lab.run(status=2).stderr
    assert not lab.dir.exists()


def test_a_cpu_trial_sees_no_device(with_cards):
    lab = with_cards("16", "0").configure("look_around")
    lab.run()
    assert (lab.metric("gpus"), lab.metric("device")) == ([""], ["cpu"])


@pytest.mark.parametrize(("share", "each"), [(0.1, 10), (1 / 3, 3)])
def test_shares_are_exact_and_do_not_drift(with_cards, share, each):
    lab = with_cards("16,16")
    lab.configure("meet", {"peers": 2 * each}, num_samples=1000, resources_per_trial={"gpu": share})
    lab.run(cpus=64)
    assert workers_by_device(lab) == {uuid(0): each, uuid(1): each}
    assert len(set(lab.metric("pid")[-500:])) > each


def test_memory_decides_how_many_trials_each_card_takes(with_cards):
    lab = with_cards("16,32")
    lab.configure(
        "meet", {"peers": 10}, num_samples=40, resources_per_trial={"gpu_memory_gb": 4}
    ).run(cpus=64)
    assert workers_by_device(lab) == {uuid(0): 3, uuid(1): 7}  # with 0.5 GB for each context


def test_few_trials_spread_over_the_cards(with_cards):
    lab = with_cards("16,16,16")
    lab.configure("meet", {"peers": 3}, num_samples=3, resources_per_trial={"gpu": 0.25}).run(
        cpus=8
    )
    assert lab.metric("gpus") == [uuid(0), uuid(1), uuid(2)]


def test_mig_instances_are_devices_but_no_trial_spans_them(with_cards):
    lab = with_cards("mig").configure(
        "meet", {"peers": 2}, num_samples=2, resources_per_trial={"gpu": 2}
    )
    assert "cannot span MIG instances" in lab.run(status=2).stderr
    lab.run("--set", "resources_per_trial.gpu=1")
    assert lab.metric("gpus") == ["MIG-00000000-0001", "MIG-00000000-0002"]


def test_instances_that_share_memory_each_count_their_part(with_cards):
    lab = with_cards("shared").configure("walk", {"steps": 1})
    lab.run("--set", "resources_per_trial.gpu_memory_gb=6", status=2)
    lab.run("--set", "resources_per_trial.gpu_memory_gb=5")


def test_declared_devices_need_no_driver_and_keep_their_ids(with_cards):
    lab = with_cards(None, "").configure(
        "meet", {"peers": 2}, num_samples=6, resources_per_trial={"gpu": 2}
    )
    lab.run("--gpus", "7,03,GPU-x,1,9", cpus=8)
    assert workers_by_device(lab) == {"7,03": 1, "GPU-x,1": 1}


def test_a_trial_that_runs_out_of_memory_on_a_shared_card_gets_more_room(with_cards):
    lab = with_cards("16")
    params = {"greedy": {"grid_search": [True] + [False] * 6}}
    lab.configure("need_whole_device", params, resources_per_trial={"gpu": 0.25}).run(cpus=8)
    assert lab.trials("status") == ["TERMINATED"] * 7
    assert {fact["sequel"] for fact in lab.facts("attempt_failed")} == {"retry_larger"}


def test_a_trial_that_does_not_fit_a_whole_card_fails(with_cards):
    lab = with_cards("16").configure(
        "walk", {"fault": "CUDA out of memory"}, resources_per_trial={"gpu": 0.3}
    )
    lab.run(status=1)
    assert [fact["sequel"] for fact in lab.facts("attempt_failed")] == ["retry_larger"] * 2 + [
        "give_up"
    ]


def test_an_exclusive_card_takes_one_trial_and_a_prohibited_one_none(with_cards):
    lab = with_cards("16:exclusive,16:prohibited,16")
    with socket.socket(socket.AF_UNIX) as killed_daemon:
        killed_daemon.bind(str(lab.folder / "control"))
    lab.configure("meet", {"peers": 5}, num_samples=10, resources_per_trial={"gpu": 0.25})
    assert "start MPS first" in lab.run(cpus=16).stderr
    assert workers_by_device(lab) == {uuid(0): 1, uuid(2): 4}


def test_under_mps_an_exclusive_card_is_shared_and_named_by_its_uuid(with_cards, start_mps):
    lab = with_cards("16,16:exclusive", "1")
    start_mps()
    lab.configure("meet", {"peers": 4}, num_samples=8, resources_per_trial={"gpu": 0.25})
    assert "compute mode" not in lab.run(cpus=16).stderr
    assert workers_by_device(lab) == {uuid(1): 4}


def test_under_mps_a_trial_pays_for_a_cuda_error_only_once_it_has_run_alone(with_cards, start_mps):
    lab = with_cards("16")
    start_mps()
    fault = "CUDA error: an illegal memory access was encountered"
    lab.configure("walk", {"fault": fault}, resources_per_trial={"gpu": 0.5})
    assert "will be retried with more of its GPU" in lab.run(status=1).stderr
    assert [fact["sequel"] for fact in lab.facts("attempt_failed")] == ["retry_larger", "give_up"]


def test_running_out_of_memory_on_an_exclusive_card_is_not_tried_again(with_cards):
    lab = with_cards("16:exclusive")
    lab.configure("walk", {"fault": "CUDA out of memory"}, resources_per_trial={"gpu": 0.25})
    lab.run(status=1)
    assert [fact["sequel"] for fact in lab.facts("attempt_failed")] == ["give_up"]


@pytest.mark.parametrize(
    ("printed", "is_retried"),
    [
        (["CUDA out of memory. Tried", *["wandb: a summary line"] * 500], True),
        (["x" * 300 + " RESOURCE_EXHAUSTED: Out of memory"], True),
        (["CUDA out of memory, so halving the batch", "score=1", "ValueError: empty"], False),
    ],
    ids=["earlier", "late-in-the-line", "got-over"],
)
def test_a_script_that_ran_out_of_memory_gets_more_room(with_cards, printed, is_retried):
    script = [sys.executable, "-c", f"print(*{printed}, sep='\\n'); exit(1)"]
    lab = with_cards("16").configure({"script": script}, {}, None, resources_per_trial={"gpu": 0.5})
    lab.run(status=1)
    assert len(lab.facts("attempt_failed")) == 1 + is_retried


def test_a_worker_that_aborts_for_lack_of_gpu_memory_gets_more_room(with_cards):
    lab = with_cards("16")
    (lab.folder / "train.py").write_text(
        "import os\ndef train(_): os.write(2, b'CUDA_ERROR_OUT_OF_MEMORY'), os._exit(1)\n"
    )
    lab.configure({"python": "train.py:train"}, {}, None, resources_per_trial={"gpu": 0.5})
    lab.run(status=1)
    assert [fact["sequel"] for fact in lab.facts("attempt_failed")] == ["retry_larger", "give_up"]
