"""Real libtorch trainables, on the CPU."""

import gzip
import json
import struct

import pytest
from harness import ROOT
from manual import examples, write_tutorial

OPTIMIZERS = {"grid_search": ["adam", "adamw", "sgd", "rmsprop", "adagrad"]}


def regress(lab, params, steps, **settings):
    return lab.configure(
        "regress", params, "torch_worker", stop={"training_iteration": steps}, **settings
    )


def test_ten_steps_a_restore_in_a_new_process_and_ten_more_equal_twenty(new_lab):
    whole = regress(new_lab(), {"optimizer": OPTIMIZERS}, 20)
    whole.run(cpus=1)
    halved = regress(new_lab(), {"optimizer": OPTIMIZERS}, 10)
    halved.run()
    halved.resume("--set", "stop.training_iteration=20")
    assert len(halved.facts("result_reported")) == 5 * 20
    assert halved.outcome() == whole.outcome()
    assert len(set(whole.metric("weights"))) == 5


def test_restored_trials_use_their_own_rate_and_their_own_generators(new_lab):
    donor = regress(new_lab(), {"lr": 0.01}, 3)
    donor.run()
    (checkpoint,) = donor.trials("checkpoint")
    lab = regress(new_lab(), {"lr": {"grid_search": [0.01, 0.01, 0.05]}}, 2, restore=checkpoint)
    lab.run(cpus=1)
    assert lab.metric("steps") == [5] * 3
    assert lab.metric("lr") == pytest.approx([rate * 0.9**4 for rate in (0.01, 0.01, 0.05)])
    assert len(set(lab.metric("own"))) == len(set(lab.metric("weights"))) == 3


def test_python_reads_a_checkpoint_that_cpp_wrote(lab):
    safe_open = pytest.importorskip("safetensors").safe_open  # a GPU host may lack it
    regress(lab, {}, 2).run()
    with safe_open(f"{lab.trials('checkpoint')[0]}/model/state.safetensors", "numpy") as file:
        weight = file.get_tensor("model.0.weight")
        assert (weight.shape, weight.dtype) == ((8, 4), "float32")
        assert [float(weight[0, 0])] == lab.metric("first_weight")
        assert file.get_tensor("model.1.num_batches_tracked") == 2
        assert file.get_tensor("optimizer.model.0.weight.exp_avg").shape == (8, 4)
        assert json.loads(file.metadata()["tune"])["parts"]["steps"]["value"] == 2


def test_a_trial_given_a_gpu_that_libtorch_cannot_use_never_trains_on_the_cpu(lab):
    regress(lab, {}, 1, resources_per_trial={"gpu": 1}).run("--gpus", "GPU-absent", status=1)
    assert lab.results() == []
    libraries = lab.finish(lab.spawn("ldd", lab.build / "tests/torch_worker")).stdout
    advice = "nvidia-smi" if "libtorch_cuda" in libraries else "tools/setup --cuda"
    assert advice in lab.trials("error")[0]


def fashion(lab, params, **settings):
    return lab.configure("fashion_mlp", params, program=None, metric="accuracy", **settings)


def test_fashion_mlp_learns_from_the_real_data(lab):
    fashion(lab, {"epochs": 1, "lr": 0.003}).run()
    assert 0.8 < lab.best()["metrics"]["accuracy"] < 0.9


def write_idx(path, shape, values):
    content = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + bytes(values)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def test_data_dir_takes_any_idx_files_and_accuracy_is_on_held_out_images(lab):
    # An image's bright pixel is its class, but half of the last sixth are labelled wrongly.
    pixels = [255 * (image % 3 == pixel) for image in range(600) for pixel in range(3)]
    labels = [(image + (500 <= image < 550)) % 3 for image in range(600)]
    for folder in ("shapes", "torn"):
        (lab.folder / folder).mkdir()
        write_idx(lab.folder / folder / "train-images.idx3-ubyte", (600, 1, 3), pixels)
        write_idx(lab.folder / folder / "train-labels-idx1-ubyte.gz", (600,), labels)
    with open(lab.folder / "torn/train-images.idx3-ubyte", "r+b") as file:
        file.truncate(100)
    folders = {"grid_search": ["shapes", "torn", "absent"]}
    fashion(lab, {"data_dir": folders, "epochs": 5, "lr": 0.05}).run(cpus=1, status=1)
    assert lab.metric("accuracy")[0] == 0.5
    assert "promises 1800 values, and it holds 84" in lab.trials("error")[1]
    assert "absent has no IDX file" in lab.trials("error")[2]


def test_fashion_mlp_refuses_a_parameter_that_it_does_not_know(lab):
    assert (
        'Did you mean "model/width"?' in fashion(lab, {"model": {"widht": 8}}).run(status=1).stderr
    )


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_quickstart_reaches_87_percent_on_as_many_processes_as_slots(lab):
    lab.config = ROOT / "configs/quickstart.json"
    lab.run()
    assert len(lab.trials()) >= 24
    assert lab.best()["metrics"]["accuracy"] >= 0.87
    assert len({fact["pid"] for fact in lab.facts("trial_started")}) == 2


def test_a_torch_checkpoint_of_format_1_loads(lab, request):
    regress(lab, {"lr": 0.02}, 1, restore=str(request.path.parent / "format_1_torch")).run()
    assert lab.metric("steps") == [4]
    assert lab.metric("lr") == pytest.approx([0.02 * 0.9**3])


@pytest.mark.full
@pytest.mark.unsanitized
def test_the_tutorial_works_as_it_is_written(lab):
    write_tutorial(lab.folder)
    (commands,) = examples("tutorial", "sh")
    lab.environment["TUNE"] = str(ROOT)
    lab.finish(lab.spawn("bash", "-ec", commands))
    lab.dir = lab.folder / "tune_results/sine"
    assert len(lab.results()) == 2000
    assert lab.best()["metrics"]["loss"] < 0.01


def test_libtorchs_modes_the_environment_and_a_cached_tensor_are_put_back(lab):
    sizes = {"size": {"grid_search": [2, 3]}, "unread": {"grid_search": [0, 1]}}
    lab.configure("untidy", sizes, "torch_worker", num_samples=2).run(cpus=1)
    assert len(set(lab.metric("pid"))) == 1
    assert lab.metric("found") == [[4, True, False, False, 0, True]] * 8
    assert lab.metric("score") == [config["size"] for config in lab.trials("config")]
    # Once for each size, and again after trial 0 has changed its tensor.
    assert lab.metric("makes")[-1] == 3


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_type_that_torch_state_cannot_hold_is_one_error_that_says_what_to_do(lab):
    write_tutorial(lab.folder)
    (lab.folder / "train.cpp").write_text(
        '#include "tune/torch.hpp"\n'
        "int main() { struct { torch::Tensor mean; } own; tune::TorchState{own}; }"
    )
    said = lab.shell(
        'cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$1" --toolchain "$2"; ! ninja -C build',
        lab.build,
        ROOT / "cmake/toolchain.cmake",
    )
    [error] = [line for line in said.splitlines() if "error: " in line]
    assert "use trial.track(name, save, load)" in error
