"""An experiment keeps to its own code and files."""

import json
import shutil

import pytest

CONFIG = {"trainable": {"python": "train.py:train"}, "metric": "score", "mode": "max"}


def write_code(folder, score):
    (folder / "train.py").write_text(
        f"def train(trial):\n    open('ran', 'w').close()\n    return {{'score': {score}}}\n"
    )


def project(folder, score):
    folder.mkdir()
    write_code(folder, score)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return folder


@pytest.mark.parametrize("command", [["resume", "tune_results/config"], ["run", "config.json"]])
@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_project_that_is_copied_or_moved_goes_on_with_its_own_code(lab, carry, command):
    first, second = project(lab.folder / "first", 1), lab.folder / "second"
    lab.tune("run", "config.json", cwd=first)
    (first / "ran").unlink()
    carry(first, second)
    write_code(second, 22)
    lab.tune(*command, "--set", "num_samples=2", cwd=second)
    lab.dir = second / "tune_results/config"
    assert lab.metric("score") == [1, 22]
    assert not (first / "ran").exists()


def test_results_that_are_copied_alone_keep_their_projects_code(lab):
    first = project(lab.folder / "first", 1)
    lab.tune("run", "config.json", cwd=first)
    lab.dir = shutil.copytree(first / "tune_results/config", lab.folder / "backup/results/config")
    lab.resume("--set", "num_samples=2")
    assert lab.metric("score") == [1, 1]


@pytest.mark.parametrize("place", [[], ["--dir", "tune_results/config"]], ids=str)
def test_two_projects_never_share_results_by_their_configs_name(lab, place):
    project(lab.folder / "first", 1)
    project(lab.folder / "second", 2)
    lab.tune("run", "first/config.json", *place)
    lab.dir = lab.folder / "tune_results/config"
    before = lab.files()
    assert "another project" in lab.tune("run", "second/config.json", *place, status=2).stderr
    assert lab.files() == before


def saving(lab, **checkpoint):
    params = {"steps": 5, "track": True}
    return lab.configure("walk", params, num_samples=2, checkpoint={"frequency": 1, **checkpoint})


@pytest.mark.parametrize("written", [{}, {"num_to_keep": 2}], ids=str)
def test_a_plain_rerun_deletes_none_of_the_checkpoints_that_set_asked_for(lab, written):
    saving(lab, **written).run("--set", "checkpoint.num_to_keep=5")
    for again in (lab.run, lab.resume, lab.run):
        again()
        assert len(lab.checkpoints()) == 10
    lab.run("--set", "checkpoint.num_to_keep=4")
    assert len(lab.checkpoints()) == 8


def test_a_lower_number_in_the_file_deletes_checkpoints_but_a_removed_one_does_not(lab):
    saving(lab, num_to_keep=5).run()
    saving(lab).run()
    assert len(lab.checkpoints()) == 10
    saving(lab, num_to_keep=3).run()
    assert len(lab.checkpoints()) == 6


def test_keep_best_only_adds(lab):
    lab.configure("walk", {"steps": 2, "track": True}, num_samples=5).run()
    before = lab.checkpoints()
    assert len(before) == 5
    lab.resume("--set", "checkpoint.keep_best=2")
    assert lab.checkpoints() == before
    lab.resume("--set", "checkpoint.num_to_keep=0")
    assert len(lab.checkpoints()) == 2


@pytest.mark.parametrize("place", [".", "walk", "walk/state.safetensors"])
def test_load_refuses_a_checkpoint_that_has_changed(lab, place):
    import tune

    lab.configure_python("finishes", {}, "loop_worker.py").run()
    (checkpoint,) = lab.checkpoints()
    state = {}
    walk = type("Walk", (), {"state_dict": dict, "load_state_dict": state.update})()
    tune.load(checkpoint / place, walk=walk)
    assert [state["position"]] == lab.metric("score")
    file = checkpoint / "walk/state.safetensors"
    position = str(state["position"]).encode()
    file.write_bytes(file.read_bytes().replace(position, b"9" * len(position)))
    with pytest.raises(ValueError, match="is not as it was saved"):
        tune.load(checkpoint / place, walk=walk)
