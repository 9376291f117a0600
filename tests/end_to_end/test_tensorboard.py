"""The event files, as TensorBoard's own readers see them."""

import signal

import numpy as np
from harness import wait_for
from populations import UNIT, population
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.plugins.hparams import metadata


def read(lab, trial):
    reader = event_accumulator.EventAccumulator(str(lab.trial_dir(trial)), {"scalars": 0})
    return reader.Reload()


def expect_the_exported_values(lab, tags=("score", "position")):
    results = lab.results()
    for trial in {row["trial"] for row in results}:
        reader = read(lab, trial)
        assert sum(file.stat().st_size > 0 for file in lab.trial_dir(trial).glob("events.*")) == 1
        for tag in tags:
            assert [(each.step, each.value) for each in reader.Scalars(tag)] == [
                (row["training_iteration"], np.float32(row["metrics"][tag]))
                for row in results
                if row["trial"] == trial
            ]


def test_numbers_become_scalars_and_the_config_hyperparameters(lab):
    (lab.folder / "nested.py").write_text(
        "def train(trial):\n"
        "    trial.report({'score': 1, 'a': {'b': float('nan')}, 'note': 'text', 'none': None})\n"
        "    trial.report({'score': 1e300})\n"
    )
    params = {"lr": 0.5, "model": {"kind": "é", "deep": True}, "widths": [1, 2], "no": None}
    lab.configure({"python": "nested.py:train"}, params, None).run()
    reader = read(lab, 0)
    assert sorted(reader.Tags()["scalars"]) == ["a/b", "score"]
    assert [each.value for each in reader.Scalars("score")] == [1, float("inf")]
    assert np.isnan(reader.Scalars("a/b")[0].value)
    content = reader.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    told = metadata.parse_session_start_info_plugin_data(content).hparams
    assert {name: getattr(value, value.WhichOneof("kind")) for name, value in told.items()} == {
        "lr": 0.5,
        "model/kind": "é",
        "model/deep": True,
        "widths": "[1,2]",
    }


def test_no_step_shows_twice_after_a_kill_not_even_in_a_tensorboard_that_stays_open(lab):
    params = {"x": UNIT, "steps": 12, "track": True, "wait_at": 9}
    lab.configure("walk", params, num_samples=3, checkpoint={"frequency": 5, "keep_best": 0})
    process = lab.start()
    wait_for(lambda: list(lab.trial_dir(0).glob("events.*")))
    watching = plugin_event_accumulator.EventAccumulator(str(lab.trial_dir(0)), {"tensors": 0})

    def steps():
        watching.Reload()
        return (
            [each.step for each in watching.Tensors("score")]
            if watching.Tags()["tensors"][1:]
            else []
        )

    wait_for(lambda: len(steps()) == 8)
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    (lab.folder / "go").touch()
    lab.resume()
    expect_the_exported_values(lab)
    assert steps() == list(range(1, 13))


def test_a_resume_makes_up_for_files_that_a_kill_left_behind_the_journal(lab):
    lab.configure("walk", {"x": UNIT, "steps": 20, "track": True}, num_samples=150)
    for created in (30, 70):
        process = lab.start()
        wait_for(lambda least=created: len(lab.facts("trial_created")) >= least)
        process.kill()
        process.communicate()
    lab.run()
    expect_the_exported_values(lab)


def test_the_files_can_be_turned_off_and_on_again_and_be_made_anew(lab):
    lab.configure("walk", {"x": UNIT, "steps": 3000}, num_samples=2, tensorboard=False).run()
    assert not list(lab.dir.rglob("events.*"))
    lab.resume("--set", "tensorboard=true")
    expect_the_exported_values(lab)
    (file,) = lab.trial_dir(0).glob("events.*")
    file.write_bytes(file.read_bytes()[:-5])
    (lab.dir / ".tensorboard").unlink()
    lab.resume()
    expect_the_exported_values(lab)


def test_a_population_has_each_step_once(lab):
    population(
        lab, {}, {"x": UNIT}, trainable="drift", settings={"param_space": {"lr": 0.1, "mix": 0}}
    ).run()
    assert lab.facts("trial_exploited")
    expect_the_exported_values(lab, ["score"])


def test_a_file_that_cannot_be_written_is_a_warning_and_the_run_goes_on(lab):
    lab.configure("walk", {"steps": 2}, tensorboard=False).run()
    (lab.trial_dir(0) / "events.out.tfevents.000000.tune").symlink_to("/nowhere/at/all")
    finished = lab.resume("--set", "tensorboard=true", "--set", "num_samples=2")
    assert finished.stderr.count("TensorBoard's files fall behind") == 1
    assert lab.trials("status") == ["TERMINATED"] * 2
