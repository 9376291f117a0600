"""Damaged files and full disks."""

import json
import shlex
import shutil
import subprocess

import pytest
from harness import lines_of, wait_for


def finished_walk(lab):
    checkpoint = {"frequency": 2, "num_to_keep": 2, "keep_best": 0}
    params = {"track": True, "log_steps": True}
    lab.configure("walk", params, stop={"training_iteration": 4}, checkpoint=checkpoint).run()
    return lab


def test_a_torn_last_line_is_cut_off_before_the_next_is_appended(lab):
    with open(finished_walk(lab).dir / "journal.jsonl", "a") as journal:
        journal.write('{"type":"trial_crea')
    assert len(lab.results()) == 4
    lab.resume("--set", "num_samples=2")
    assert len(lab.results()) == 8


def test_damage_elsewhere_is_reported_with_its_line_and_the_advice_works(lab):
    journal = finished_walk(lab).dir / "journal.jsonl"
    expected = lab.outcome()
    journal.write_text(journal.read_text().replace('"iteration":3', '"iteration":8'))
    before = lab.files()
    for command in ("resume", "status", "best", "export"):
        message = lab.tune(command, lab.dir, status=2).stderr
        assert "journal.jsonl: line 6 is damaged" in message
    assert lab.files() == before

    assert "first 5 lines" in message
    journal.write_text("".join(line + "\n" for line in lines_of(journal)[:5]))
    lab.resume()
    assert lab.outcome() == expected


@pytest.mark.parametrize("harm", ["flip", "lose_file", "lose_folder", "lose_both"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(new_lab, harm):
    lab, sound = finished_walk(new_lab()), finished_walk(new_lab())
    earlier, latest = lab.checkpoints()
    if harm == "flip":
        (latest / "walk/position").write_text((latest / "walk/position").read_text()[:-1] + "x")
    elif harm == "lose_file":
        (latest / "walk/position").unlink()
    else:
        shutil.rmtree(latest)
    if harm == "lose_both":
        (earlier / ".tune-manifest.json").write_text("")
    assert f"{latest} is damaged" in lab.resume("--set", "stop.training_iteration=6").stderr
    assert "".join(lines_of(lab.trial_dir(0) / "steps")) == (
        "12345" + ("1234567" if harm == "lose_both" else "34567")  # 5 and 7 are past `stop`
    )
    sound.resume("--set", "stop.training_iteration=6")
    assert lab.outcome() == sound.outcome()


def test_a_directory_of_a_newer_format_is_refused_untouched(lab):
    description = finished_walk(lab).dir / "experiment.json"
    description.write_text(json.dumps({"format": 3, "everything": "has changed"}))
    before = lab.files()
    for refusal in (lab.run(status=2), lab.resume(status=2), lab.tune("status", lab.dir, status=2)):
        assert "format 3, from a newer tune" in refusal.stderr
    assert lab.files() == before


def run_on_small_disk(lab):
    """Runs on a real file system of 1 MiB, and copies what is left on it to the lab's directory."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    (lab.folder / "small").mkdir()
    kept, lab.dir = lab.dir, lab.folder / "small/experiment"
    script = f"""mount -t tmpfs -o size=1m none small || exit 99
        {shlex.join(map(str, lab.run_command()))}
        status=$?; cp -a small/experiment .; exit $status"""
    lab.dir = kept
    return lab.finish(lab.spawn(*unshare, "sh", "-c", script), status=1).stderr


def test_a_disk_that_fills_in_a_checkpoint_stops_the_run_and_the_one_before_is_resumed(lab):
    params = {"track": True, "log_steps": True, "ballast": 600_000, "steps": 5}
    lab.configure("walk", params, checkpoint={"frequency": 2, "keep_best": 0})
    message = run_on_small_disk(lab)
    assert "No space left on device" in message
    assert " resume " in message
    assert lab.trials("status") == ["PAUSED"]
    lab.resume()
    assert "".join(lines_of(lab.trial_dir(0) / "steps")) == "1234345"
    assert lab.facts("attempt_failed") == []


@pytest.mark.parametrize(
    ("trainable", "params"), [("walk", {"steps": 10_000}), ("look_around", {"chatter": 2_000_000})]
)
def test_a_disk_that_fills_with_results_or_output_stops_the_run_resumably(lab, trainable, params):
    assert "No space left on device" in run_on_small_disk(lab.configure(trainable, params))
    lab.resume()
    assert lab.trials("training_iteration") == [params.get("steps", 1)]
    assert lab.facts("attempt_failed") == []


def test_zeros_in_a_live_journal_are_data_on_its_way_and_in_one_at_rest_are_damage(lab):
    process = lab.configure("walk", {"wait_at": 6}).start()
    wait_for(lambda: len(lab.facts("result_reported")) == 5)
    lines = (lab.dir / "journal.jsonl").read_bytes().splitlines(keepends=True)
    with (lab.dir / "journal.jsonl").open("r+b") as journal:
        journal.seek(len(b"".join(lines[:-2])) + 10)
        journal.write(bytes(20))
    assert lab.trials("training_iteration") == [3]
    process.kill()
    process.communicate()
    assert "is damaged" in lab.tune("status", lab.dir, status=2).stderr
