"""Programs that were never written for tune."""

import json
import signal
import sys
from pathlib import Path

import pytest
from harness import lines_of, wait_for
from verifying import verify


def shell(lab, code, *arguments, params=None, **settings):
    return lab.configure(
        {"script": ["bash", "-c", code, "script", *arguments]}, params, None, **settings
    )


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


def test_values_reach_the_script_with_no_shell_between(lab):
    hostile = "$(touch pwned) `x` ; * 'a\" {x}\n-é"
    code = "import json, os, sys; config = json.loads(os.environ['TUNE_CONFIG']); "
    code += "print(json.dumps(dict(score=1, words=sys.argv[1:], config=config)))"
    params = {"text": hostile, "model": {"width": {"grid_search": [8, 16]}}, "x": 1e-7}
    lab.configure(
        {
            "script": [
                sys.executable,
                "-c",
                code,
                "{text}",
                "--width={model/width}",
                "{x}",
                10,
                "{trial_dir}",
            ]
        },
        params,
        None,
    ).run()
    assert lab.metric("words") == [
        [hostile, f"--width={width}", "0.0000001", "10", str(lab.trial_dir(trial))]
        for trial, width in enumerate([8, 16])
    ]
    assert lab.metric("config") == lab.trials("config")
    assert not (lab.folder / "pwned").exists()


def test_any_line_end_and_any_bytes_are_fine_and_the_log_is_whole(lab):
    output = (
        b"score=1\nscore=2\r\nscore=3\r\x00\xff\xfe score: 4\n"
        + b"x" * 3_000_000
        + b" score=5\n\nscore=6"
    )
    (lab.folder / "output").write_bytes(output)
    lab.configure({"script": ["cat", "output"]}, {}, None).run()
    assert [row["metrics"]["score"] for row in lab.results()] == [1, 2, 4, 5, 6]
    assert (lab.trial_dir(0) / "output.log").read_bytes() == output


def test_results_come_on_standard_error_and_through_a_tee_too(lab):
    shell(lab, "exec > >(sleep 0.05; cat); echo score=1 >&2; echo score=2").run()
    assert [row["metrics"]["score"] for row in lab.results()] == [1, 2]


def test_a_program_that_buffers_its_output_in_a_pipe_can_still_be_stopped_early(lab):
    code = "import time; print('score=1'); print('score=0'); time.sleep(1000)"
    lab.configure({"script": [sys.executable, "-E", "-c", code]}, {}, None, patience=1).run()
    assert lab.metric("score") == [0]


def test_early_stopping_ends_the_whole_tree_before_the_next_trial(lab):
    code = """
        for pid in $(cat pids 2>/dev/null); do [ -e /proc/$pid ] && exit 9; done
        (trap '' TERM; exec sleep 1000) & echo $! >> pids
        (setsid env -i sleep 1000 & echo $! >> pids)
        trap 'echo tidied; exit' TERM
        while true; do echo score=$1; sleep 0.01; done
    """
    shell(
        lab,
        code,
        "{x}",
        params={"x": {"grid_search": [2, 1]}},
        scheduler={"type": "asha", "max_t": 3},
    ).run(cpus=1)
    assert lab.trials("training_iteration") == [3, 1]
    assert "tidied" in lab.tune("logs", lab.dir, 0).stdout
    assert all(map(is_gone, lines_of(lab.folder / "pids")))


def test_a_script_that_exits_does_not_wait_for_what_it_left_running(lab):
    shell(lab, "sleep 1000 & echo $! > pids; echo score=1").run()
    assert is_gone(lines_of(lab.folder / "pids")[0])


def test_a_killed_run_leaves_no_script_and_starts_it_again(lab):
    process = shell(lab, "echo score=1; [ -e go ] || sleep 1000; echo score=2").start()
    wait_for(lambda: lab.facts("result_reported"))
    process.kill()
    lab.finish(process, -signal.SIGKILL)
    lab.expect_no_processes()
    (lab.folder / "go").touch()
    lab.run()
    assert [row["metrics"]["score"] for row in lab.results()] == [1, 2]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("echo score=1; echo why; exit 3", "the script exited with status 3, after: why"),
        ("echo why; kill -SEGV $$", "the script died of signal 11"),
        ("echo why; echo scor=1", 'no line of the script\'s output held "score"'),
        ("echo why; sleep 1000", "timed out"),
    ],
)
def test_a_failure_names_its_cause_with_the_last_output(lab, code, cause):
    assert cause in shell(lab, code, iteration_timeout_s=1).run(status=1).stderr
    assert "why" in (lab.trial_dir(0) / "error.txt").read_text()


def test_a_pattern_takes_the_place_of_the_usual_forms(lab):
    shell(lab, "echo score=9; echo round 3 got 75%").run(
        "--set", r"trainable.pattern=round (?<round>\d+) got (\S+)"
    )
    assert [row["metrics"] for row in lab.results()] == [{"score": 75, "round": 3}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"trainable": {"script": ["echo", "{lrr}"]}},
            '{lrr} is not in param_space. Choose from "lr"',
        ),
        ({"trainable": {"script": ["echo", "{lr:.3f}"]}}, "takes no format"),
        ({"trainable": {"script": ["./missing"]}}, "trainable.script: "),
        ({"trainable": {"script": "echo 1"}}, "a list of strings"),
        ({"trainable": {"scrpit": ["echo"]}}, 'Did you mean "script"?'),
        (
            {"trainable": {"script": ["echo"], "pattern": "[0-9"}},
            "trainable.pattern: it is no regular expression",
        ),
        (
            {"scheduler": {"type": "pbt", "hyperparam_mutations": {"lr": [1, 2]}}},
            "a script has no way to save",
        ),
        (
            {"scheduler": {"type": "pb2", "hyperparam_bounds": {"lr": [0, 1]}}},
            "a script has no way to save",
        ),
        ({"scheduler": {"type": "asha", "promotion": True}}, "a script has no way to save"),
        ({"restore": "."}, "{checkpoint_dir}"),
        ({"trainable": {"script": ["echo", "{until}"]}}, "needs an end"),
        (
            {
                "trainable": {"script": ["echo", "{lr},{sgd/beta}"]},
                "param_space": {"lr": 1, "sgd": {"choice": [{}, {"beta": 1}]}},
            },
            "would lose {lr} too",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(lab, change, message):
    shell(lab, "echo score=1", params={"lr": 1})
    lab.config.write_text(json.dumps({**json.loads(lab.config.read_text()), **change}))
    assert message in lab.tune("check", lab.config, status=2).stderr


def test_every_kind_of_parameter_reaches_its_argument(lab):
    code = "import json, sys; print(json.dumps(dict(score=1, words=sys.argv[1:])))"
    words = ["-l", "{layers...}", "{kernel/1}", "--depth", "{depth?}", "{model:top k%}"]
    params = {
        "layers": [8, {"quniform": [16, 17, 4]}],
        "kernel": {"choice": [[3, 5]]},
        "depth": None,
        "model:top k%": 1,
    }
    assert (
        "none of"
        not in lab.configure({"script": [sys.executable, "-c", code, *words]}, params, None)
        .run()
        .stderr
    )
    assert lab.metric("words") == [["-l", "8", "16", "5", "1"]]


def test_a_config_too_long_for_the_environment_is_in_a_file(lab):
    params = {"rows": list(range(30_000))}
    shell(lab, 'echo score=$(wc -c < "${TUNE_CONFIG##* }")', params=params).run()
    assert lab.metric("score")[0] > 1 << 17


@pytest.mark.parametrize("texts", [["950ms", "1.2s"], ["0.9", "85%"], ["0,987", "1,234"]])
def test_a_notation_that_changes_stops_the_run_also_after_a_resume(lab, texts):
    shell(lab, "echo score: $1", "{text}", params={"text": {"grid_search": texts}})
    for said in (lab.run(cpus=1, status=1).stderr, lab.resume(status=1).stderr):
        assert "  score: {}\n  score: {}\n".format(*texts) in said
    assert len(lab.results()) == 1


def test_the_unit_shows_beside_the_metric(lab):
    shell(lab, "echo score: 950 ms").run()
    assert "score (ms)" in lab.tune("status", lab.dir).stdout
    assert "score (ms)" in Path(lab.tune("report", lab.dir).stdout.strip()).read_text()


def test_two_readings_stop_the_run_at_its_first_trial(lab):
    shell(lab, "echo train score: 1; echo val score: 2; sleep 1000", num_samples=9)
    assert '"metric": "val score"' in lab.run(cpus=1, status=1).stderr
    assert len(lab.trials()) == 1


def test_real_tqdm_bars_give_a_result_each(lab):
    code = """if 1:
    from tqdm import tqdm
    for epoch in tqdm(range(3), desc="score"):
        for batch in (bar := tqdm(range(9), leave=epoch == 1, mininterval=0)):
            bar.set_postfix(score=10 * epoch + batch)
            tqdm.write("a note")
    """
    lab.configure({"script": [sys.executable, "-c", code]}, {}, None).run()
    assert [row["metrics"]["score"] for row in lab.results()] == [8, 18, 28]


@pytest.mark.parametrize(
    ("code", "warnings"), [("echo score=$1", 1), (": $TUNE_CONFIG; echo score=1", 0)]
)
def test_a_searched_parameter_that_is_never_passed_is_warned_of(lab, code, warnings):
    params = {"x": {"uniform": [0, 1]}, "model": {"decay": {"choice": [1, 2]}, "fixed": 1}}
    shell(lab, code, "{x}", params=params)
    assert lab.tune("check", lab.config).stderr.count('has "model/decay", so') == warnings
    lab.run()
    assert len(lab.status()["warnings"]) == warnings


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_file_that_trials_share_is_warned_of_and_no_other(lab, cpus):
    code = "for i in 1 2 3; do echo >> last.ckpt; echo >> own_$1; echo score=1; sleep 0.02; done"
    shell(lab, code, "{trial_id}", num_samples=6).run(cpus=cpus)
    [warning] = lab.status()["warnings"]
    assert warning.startswith('"last.ckpt" changed')


def test_verify_shows_the_lines_that_it_has_read(lab):
    findings = verify(shell(lab, "echo setting up; echo step=4 score: 0,5"), status=0)
    shown = 'step=4 score: 0,5-> iteration 1: {"score":0.5,"step":4}'
    assert findings["these lines are its results"] == ["ok", shown]


def test_an_absent_flag_leaves_the_flag_before_it(lab):
    code = "import json, sys; print(json.dumps(dict(score=1, words=sys.argv[1:])))"
    words = ["--amp", "{speed/flag}", "--tag", "run_{speed/tag}", "-v", "seed={speed/tag}"]
    params = {"speed": {"grid_search": [{"flag": "--fast", "tag": 1}, {}]}}
    lab.configure({"script": [sys.executable, "-c", code, *words]}, params, None).run()
    assert lab.metric("words") == [
        ["--amp", "--fast", "--tag", "run_1", "-v", "seed=1"],
        ["--amp", "-v"],
    ]


def test_verify_fails_units_that_a_run_would_refuse(lab):
    findings = verify(shell(lab, "echo score=950ms; echo score=1.2s"), status=1)
    assert "changing units" in findings["it trains and reports"][1]
