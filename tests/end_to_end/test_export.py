"""`tune export` for other programs: pandas, spreadsheets and trackers."""

import io
import json
import math

import pandas as pd
from harness import wait_for


def test_pandas_reads_both_formats_as_meant(lab):
    texts = ['a,"b"\nc', "=1+1", "@x", "é"]
    params = {"text": {"grid_search": texts}, "flag": True, "x": -0.1, "n": {"deep": 3}}
    lab.configure("walk", {**params, "curve": [-1e-300, "NaN", "-Infinity", None]}).run()
    table = pd.read_csv(
        io.StringIO(lab.tune("export", lab.dir).stdout), float_precision="round_trip"
    )
    assert list(table["config/text"][::4]) == [texts[0], "'=1+1", "'@x", "é"]
    kinds = {
        "config/flag": "bool",
        "config/x": "float64",
        "config/n/deep": "int64",
        "score": "float64",
    }
    assert {name: str(table[name].dtype) for name in kinds} == kinds
    assert [str(each) for each in table["score"][:4]] == ["-1e-300", "nan", "-inf", "nan"]

    lines = pd.read_json(
        io.StringIO(lab.tune("export", lab.dir, "--format=jsonl").stdout), lines=True
    )
    assert list(pd.json_normalize(lines["config"])["text"][::4]) == texts
    assert pd.json_normalize(lines["metrics"])["score"].astype(float)[2] == -math.inf


def test_follow_gives_each_step_once_as_it_comes_and_ends_with_the_run(lab):
    fault = {"fault": "exit", "fault_at": 7, "fault_times": 1}
    lab.configure("walk", {"steps": 8, "wait_at": 4, **fault}, num_samples=3, max_failures=1)
    run = lab.start()
    wait_for(lambda: lab.facts("result_reported"))
    follower = lab.spawn(lab.build / "bin/tune", "export", lab.dir, "--follow")
    rows = [json.loads(follower.stdout.readline()) for _ in range(6)]
    (lab.folder / "go").touch()
    rows += map(json.loads, follower.stdout)
    lab.finish(follower)
    lab.finish(run)
    assert len(lab.facts("result_reported")) > 24
    for trial in range(3):
        assert [row["training_iteration"] for row in rows if row["trial"] == trial] == [
            *range(1, 9)
        ]
    refusal = lab.tune("export", lab.dir, "--follow", "--format=csv", status=2)
    assert "--follow writes jsonl" in refusal.stderr
