"""Trials that span several workers, on this machine."""

import pytest
from groups import configure_ddp, expect_ddp_to_have_survived


def group(lab, params=None, workers=2, resources=None, **settings):
    resources = {"workers": workers, "cpu": 0.5, **(resources or {})}
    return lab.configure_python(
        "walk", params, "group_worker.py", resources_per_trial=resources, **settings
    )


def steps_of(lab, trial=0):
    return {file.name: file.read_text() for file in lab.trial_dir(trial).glob("[0-9]-*")}


def test_each_rank_is_told_its_place_and_the_group_is_reused(lab):
    group(lab, resources={"gpu": 1}, num_samples=4).run("--gpus", "a,b,c,d")
    ports = set()
    for trial, started in enumerate(lab.facts("trial_started")):
        lines = sorted((lab.trial_dir(started["trial"]) / "output.log").read_text().splitlines())
        port = lines[0].split()[-2]
        ports.add(port)
        assert started["gpus"] in ("a,b", "c,d"), trial
        assert lines == [
            f"[rank {r}] as {r} 2 cuda:{r} {r} {r} 2 127.0.0.1 {port} {started['gpus']}"
            for r in (0, 1)
        ]
    assert len(ports) == len(set(lab.metric("pid"))) == 2
    assert lab.metric("rank") == [0] * 4


def test_a_killed_rank_restarts_the_group_from_every_rank_s_own_state(new_lab):
    whole, killed = (
        group(new_lab(), params, 3, max_failures=1, checkpoint={"frequency": 2, "keep_best": 0})
        for params in ({}, {"die_at": 3})
    )
    whole.run()
    killed.run()
    assert "the worker of rank 1 died of signal 9" in killed.facts("attempt_failed")[0]["error"]
    assert killed.facts("trial_started")[1]["checkpoint"] == 0
    assert steps_of(killed) == steps_of(whole)
    assert len({steps_of(whole)[f"{rank}-6"] for rank in range(3)}) == 3


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("raise", "rank 1: ValueError: odd one out"),
        ("save", "rank 1: saving a checkpoint failed"),
        ("short", "rank 1 returned where rank 0 reported"),
        ("untracked", "Every rank must call track()"),
    ],
)
def test_a_rank_that_is_out_of_line_fails_the_trial_by_name(lab, odd, cause):
    assert cause in group(lab, {"odd": odd}).run(status=1).stderr
    assert odd == "short" or not list(lab.trial_dir(0).glob("*checkpoint*"))


def test_a_group_that_can_never_fit_is_refused_at_once(lab):
    assert "5 workers, but this run has room for 4" in group(lab, workers=5).run(status=2).stderr
    lab.configure({"script": ["true"]}, {}, None, resources_per_trial={"workers": 2})
    assert "cannot be kept in step" in lab.run(status=2).stderr
    assert not lab.dir.exists()


def test_a_rank_that_saved_nothing_loads_what_rank_0_saved(new_lab):
    whole, halved = (group(new_lab(), {"odd": "leaves_saving_to_rank_0"}) for _ in range(2))
    whole.run()
    halved.run("--set", "stop.training_iteration=3")
    halved.run()
    steps = {name: int(position) for name, position in steps_of(whole).items()}
    assert int(steps_of(halved)["1-6"]) == steps["0-3"] + steps["1-6"] - steps["1-3"]


def test_a_group_goes_on_from_the_checkpoint_of_a_smaller_one(lab):
    group(lab, workers=1, stop={"training_iteration": 3}).run()
    group(lab, workers=2).run()
    steps = steps_of(lab)
    assert steps["1-4"] != steps["0-4"]
    assert int(steps["1-4"]) >= int(steps["0-3"])


def test_cpp_ranks_run_in_step_and_pass_verify(lab):
    params = {"steps": 6, "track": True, "log_steps": True}
    lab.configure("walk", params, resources_per_trial={"workers": 2}).run()
    assert (lab.trial_dir(0) / "steps").read_text().split() == [*"112233445566"]
    (checkpoint,) = lab.checkpoints()
    assert (checkpoint / "walk/position").read_text() != (
        checkpoint / ".rank_1/walk/position"
    ).read_text()
    lab.tune("verify", lab.config, "--cpus", 2)


@pytest.mark.unsanitized
@pytest.mark.parametrize("scheduler", ["asha", pytest.param("pbt", marks=pytest.mark.full)])
def test_ddp_survives_a_killed_rank(lab, scheduler):
    configure_ddp(lab, scheduler, {"die_at": 5}, max_failures=1).run()
    expect_ddp_to_have_survived(lab, scheduler)
    assert len({row["metrics"]["pid"] for row in lab.results()}) == 2


@pytest.mark.full
@pytest.mark.unsanitized
def test_a_process_group_that_is_cached_or_leaked_changes_no_result(new_lab):
    labs = [configure_ddp(new_lab(), "asha", {how: True}) for how in ("plain", "cached", "leak")]
    for lab in labs:
        lab.run()
    assert len({tuple(lab.metric("weights")) for lab in labs}) == 1
    assert [len(set(lab.metric("pid"))) for lab in labs] == [1, 1, 1]


def test_one_worker_that_is_asked_for_is_a_group_too(lab):
    group(lab, workers=1).run()
    assert lab.tune("logs", lab.dir, 0).stdout.startswith("[rank 0] as 0 1 cpu 0 0 1 127.0.0.1")


def test_a_rank_that_swallows_its_stop_and_exits_first_fails_nothing(lab):
    group(lab, {"odd": "swallow"}, num_samples=2, stop={"training_iteration": 2}).run()
    assert len(set(lab.metric("pid"))) == 2


@pytest.mark.full
def test_a_rank_that_stops_reporting_is_told_of(lab):
    finished = group(lab, {"odd": "mute"}, iteration_timeout_s=12).run(status=1)
    assert "rank 0 of trial 0 has waited 10 s for rank 1" in finished.stderr


@pytest.mark.unsanitized
def test_groups_side_by_side_listen_on_loopback_alone_and_never_meet_each_other(lab):
    resources = {"workers": 2, "cpu": 0.5}
    lab.configure_python(
        "listen", {}, "group_worker.py", num_samples=6, resources_per_trial=resources
    ).run()
    assert lab.metric("score") == [2 * trial for trial in range(6)]
    assert lab.metric("addresses") == [["0100007F"]] * 6  # 127.0.0.1, as /proc/net spells it
    assert len(set(lab.metric("pid"))) == 2
