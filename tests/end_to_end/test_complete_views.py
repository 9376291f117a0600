"""A view drops no parameter or value, and says what it lacks."""

import csv
import json
import re
import shutil
import zlib


def test_every_parameter_of_a_wide_space_is_shown(lab):
    space = {f"layer_{i:02}": {"uniform": [0, 1]} for i in range(45)} | {"lr": {"uniform": [0, 1]}}
    source = "def train(trial): return {'score': trial.config['lr']}"
    closing = lab.configure_source(source, space, num_samples=200, tensorboard=False).run().stdout
    for text in (closing, lab.tune("status", lab.dir).stdout, lab.tune("best", lab.dir).stdout):
        assert all(name in text for name in space)
    lab.tune("report", lab.dir)
    page = (lab.dir / "report.html").read_text()
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.S)[1])
    assert max(zip(data["importances"], data["parameters"], strict=True))[1] == "lr"


def test_csv_keeps_values_whose_paths_collide(lab):
    source = "def train(trial): return {'score': 1, 'a/b': 2, 'a': {'b': 3}, 'config/c/d': 4}"
    lab.configure_source(source, {"c/d": 5, "c": {"d": 6}}).run()
    (row,) = csv.DictReader(lab.tune("export", lab.dir).stdout.splitlines())
    names = ["a/b", "a/b#2", "metrics/config/c/d", "config/c/d", "config/c/d#2"]
    assert [row[name] for name in names] == list("23456")


def test_a_reader_of_the_old_report_keeps_it_whole(lab):
    lab.configure("walk", {"steps": 1}).run()
    lab.tune("report", lab.dir)
    page = lab.dir / "report.html"
    with page.open("rb") as reader:
        old = page.read_bytes()
        lab.resume("--set", "num_samples=2")
        lab.tune("report", lab.dir)
        assert reader.read() == old != page.read_bytes()


def test_best_gives_no_path_of_a_checkpoint_that_is_gone(lab):
    lab.configure("walk", {"steps": 1, "track": True}).run()
    shutil.rmtree(lab.best()["checkpoint"])
    assert lab.best()["checkpoint"] is None
    assert "no longer there" in lab.tune("best", lab.dir).stderr


def test_a_time_budget_that_ends_before_any_result_says_so(lab):
    lab.configure("walk", {"fault": "hang"}, time_budget_s=0.5)
    assert 'no trial reported "score" within the time budget' in lab.run().stderr


def test_control_characters_in_an_import_error_are_shown_as_text(lab):
    lab.configure_source(r"raise ValueError('bad header: \x1b[2J')")
    assert r"bad header: \x1b[2J" in lab.run(status=2).stderr


def test_an_intact_journal_line_of_an_unknown_type_is_blamed_on_a_newer_tune(lab):
    lab.configure("walk", {"steps": 1}).run()
    body = f'{{"type":"trial_annotated","elapsed_s":9,"line":{len(lab.facts()) + 1}'
    with (lab.dir / "journal.jsonl").open("a") as journal:
        journal.write(f'{body},"crc":"{zlib.crc32(body.encode()):08x}"}}\n')
    message = lab.resume(status=2).stderr
    assert "A newer tune wrote it" in message
    assert "damaged" not in message
