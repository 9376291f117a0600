"""`trials_per_worker`: each lane is an ordinary trial, whatever its neighbours do."""

import signal

import pytest
from harness import wait_for
from stacking import BUILT_INS, built_in, expect_alike, synchronous_pbt
from verifying import verify

X = {"uniform": [0, 1]}


def walkers(lab, params, lanes, **settings):
    params = {"x": X, "steps": 6, **params}
    return lab.configure("walker", params, "lane_worker", trials_per_worker=lanes, **settings)


def scores(lab):
    return [(row["trial"], row["metrics"]["score"]) for row in lab.results()]


@pytest.mark.parametrize("scheduler", ["fifo", synchronous_pbt({"x": X}, 2)], ids=["fifo", "pbt"])
@pytest.mark.parametrize("reuse", [True, False])
def test_lanes_give_the_results_of_lone_trials(new_lab, scheduler, reuse):
    settings = {"num_samples": 11, "scheduler": scheduler, "reuse_actors": reuse}
    alone, lab = (walkers(new_lab(), {}, lanes, **settings) for lanes in (1, 4))
    alone.run()
    lab.run()
    assert scores(lab) == scores(alone)
    assert max(row["metrics"]["lanes"] for row in lab.results()) == 4


@pytest.mark.parametrize("search", ["random", "sobol", "tpe", "gp", "auto"])
def test_the_next_trial_takes_a_stopped_ones_lane_while_the_others_go_on(lab, search):
    scheduler = {"type": "asha", "max_t": 27}
    walkers(lab, {"steps": 27}, 4, num_samples=30, scheduler=scheduler, search=search).run(cpus=1)
    assert {1, 27} <= set(lab.trials("training_iteration"))
    assert len(lab.facts("trial_started")) == 30
    assert len(set(lab.metric("pid"))) == 1
    first = [row["metrics"]["lanes"] for row in lab.results() if row["training_iteration"] == 1]
    assert first.count(4) >= 26


@pytest.mark.parametrize(
    "scheduler",
    [
        "median",
        {"type": "asha", "max_t": 6, "promotion": True},
        {"type": "pbt", "hyperparam_mutations": {"x": X}, "perturbation_interval": 2},
        {"type": "pb2", "hyperparam_bounds": {"x": X}, "perturbation_interval": 2},
    ],
    ids=["median", "promotion", "pbt", "pb2"],
)
def test_under_each_scheduler_every_iteration_is_there_once(lab, scheduler):
    walkers(lab, {}, 3, num_samples=10, scheduler=scheduler).run()
    for trial, last in enumerate(lab.trials("training_iteration")):
        own = [row["training_iteration"] for row in lab.results() if row["trial"] == trial]
        assert own == sorted(set(own))
        assert own[-1] == last
    assert lab.best()["training_iteration"] == 6
    assert lab.facts("attempt_failed") == []


def test_a_stack_has_one_value_of_a_shared_parameter_and_a_rare_one_does_not_wait(lab):
    walkers(lab, {"shape": {"grid_search": [1, 2, 1, 1, 1, 1, 1, 1, 1]}}, 3).run(cpus=1)
    assert all(row["metrics"]["stack_shape"] == row["config"]["shape"] for row in lab.results())
    assert lab.metric("lanes")[:3] == [2, 1, 2]
    assert [fact["trial"] for fact in lab.facts("trial_started")] == list(range(9))


def test_lanes_are_spread_over_the_workers_and_each_log_has_the_output(lab):
    walkers(lab, {"sleep_us": 20_000}, 8, num_samples=6).run()
    pids = lab.metric("pid")
    assert len(set(pids)) == 2
    assert all("a step of" in (lab.trial_dir(i) / "output.log").read_text() for i in range(6))


@pytest.mark.parametrize(
    ("fault", "error", "is_the_stacks"),
    [
        ("set-up", "a bad config", False),
        ("fail", "a bad lane", False),
        ("text", "good", True),
        ("throw", "a bad step", True),
        ("crash", "signal 9", True),
        ("hang", "iteration_timeout_s", True),
    ],
)
def test_only_the_guilty_lane_pays(new_lab, fault, error, is_the_stacks):
    sound, lab = (
        walkers(new_lab(), {"fault": {"grid_search": ["", "", kind, "", ""]}, "at": 3}, 5)
        for kind in ("", fault)
    )
    sound.run(cpus=1)
    limit = ["--set", "iteration_timeout_s=1"] if fault == "hang" else []
    lab.run(*limit, cpus=1, status=1)
    assert lab.trials("status") == ["TERMINATED"] * 2 + ["ERROR"] + ["TERMINATED"] * 2
    assert error in lab.trials("error")[2]
    assert [each for each in scores(lab) if each[0] != 2] == [
        each for each in scores(sound) if each[0] != 2
    ]
    charged = [fact for fact in lab.facts("attempt_failed") if fact["sequel"] != "retry_split"]
    assert {fact["trial"] for fact in charged} == {2}
    assert ("failed together" in lab.tune("status", lab.dir).stdout) == is_the_stacks


@pytest.mark.parametrize("guilty", [0, 7])
@pytest.mark.parametrize(("fault", "shapes"), [("crash", 1), ("throw", 1), ("throw", 2)])
def test_no_lane_waits_for_the_end_of_another_after_a_stack_has_failed(lab, fault, shapes, guilty):
    points = [{"fault": fault if i == guilty else "", "shape": i % shapes} for i in range(8)]
    params = {"fault": {"choice": ["", fault]}, "shape": {"choice": [0, 1]}, "steps": 10**6}
    walkers(lab, params, 8, num_samples=8, search={"points_to_evaluate": points})
    process = lab.start(cpus=1)
    wait_for(
        lambda: sum(fact["iteration"] == 20 for fact in lab.facts("result_reported")) >= 7,
        patience_s=60,
    )
    process.send_signal(signal.SIGINT)
    lab.finish(process, 130)
    assert [i for i, error in enumerate(lab.trials("error")) if error] == [guilty]
    assert list(lab.dir.glob("trials/*/error.txt")) == [lab.trial_dir(guilty) / "error.txt"]


def test_a_stop_lets_a_stack_end_its_step_though_a_lane_has_yet_to_be_set_up(lab):
    params = {"sleep_us": 3_000_000, "fault": {"grid_search": ["", "set-up"]}}
    walkers(lab, params, 2, max_failures=-1)
    process = lab.start(cpus=1)
    wait_for(lambda: len(lab.facts("result_reported")) == 1)
    process.send_signal(signal.SIGINT)
    lab.finish(process, 130)
    assert lab.trials("training_iteration")[0] == 2
    assert lab.trials("checkpoint")[0]


def test_the_count_of_lanes_may_change_on_resume(new_lab):
    params = {"steps": 60, "sleep_us": 5000}
    whole, lab = (walkers(new_lab(), params, 4, num_samples=4) for _ in range(2))
    whole.run(cpus=1)
    for lanes in (4, 1):
        before = len(lab.facts("result_reported"))
        process = lab.start("--set", f"trials_per_worker={lanes}", cpus=1)
        wait_for(lambda before=before: len(lab.facts("result_reported")) > before + 4)
        process.send_signal(signal.SIGINT)
        lab.finish(process, 130)
    lab.resume("--set", "trials_per_worker=2")
    assert scores(lab) == scores(whole)
    assert len(lab.facts("result_reported")) == 4 * 60


@pytest.mark.parametrize(
    ("trainable", "settings", "reason"),
    [
        ("noop", {}, "has a training loop of its own"),
        ({"script": ["true"]}, {}, "a script trains one model in each process"),
        ("noop", {"resources_per_trial": {"workers": 2}}, "cannot both span workers and share one"),
    ],
)
def test_a_trainable_that_cannot_be_stacked_is_refused(lab, trainable, settings, reason):
    lab.configure(trainable, {"x": 1}, None, trials_per_worker=2, **settings)
    assert reason in lab.run(status=2).stderr
    assert lab.facts("attempt_failed") == []


@pytest.mark.parametrize(("leaks", "verdict"), [(False, "ok"), (True, "FAILED")])
def test_verify_finds_what_passes_between_lanes(lab, leaks, verdict):
    walkers(lab, {"leaks": leaks, "quiet": True}, 4)
    assert verify(lab, status=int(leaks))["a lane equals a lone trial"][0] == verdict


@pytest.mark.parametrize("name", BUILT_INS)
def test_a_lane_of_a_built_in_equals_a_lone_trial_and_takes_over_its_checkpoint(new_lab, name):
    alone, lab = (built_in(new_lab(), name, 4, num_samples=3) for _ in range(2))
    alone.run()
    for steps, lanes in ((2, 3), (3, 1), (4, 2)):
        changes = [f"stop.training_iteration={steps}", f"trials_per_worker={lanes}"]
        lab.run("--set", changes[0], "--set", changes[1], cpus=1)
    assert lab.outcome() == alone.outcome()


@pytest.mark.parametrize("name", ["ppo", "sac", "fashion_mlp"])
def test_a_lane_that_diverges_leaves_its_neighbours_as_they_were(new_lab, name):
    def neighbours(lr):
        params = {"lr": {"grid_search": [1e-3, lr, 2e-3]}}
        params |= {"optimizer": {"kind": "sgd"}} if name == "fashion_mlp" else {}
        lab = built_in(new_lab(), name, 3, params, trials_per_worker=3)
        lab.run(cpus=1)
        return [row for row in lab.outcome() if row[0] != 1]

    assert neighbours(1e9) == neighbours(1e-4)


def test_an_error_of_one_lanes_environment_is_that_lanes_alone(lab):
    env_config = {"nan_in": "reward", "nan_from": {"grid_search": [999, 3, 999]}}
    space = {"env": "Corridor", "env_config": env_config, "train_batch_size": 64}
    settings = {"metric": "timesteps_total", "stop": {"training_iteration": 2}}
    lab.configure("ppo", space, "rl_worker", trials_per_worker=3, **settings).run(cpus=1, status=1)
    assert lab.trials("status") == ["TERMINATED", "ERROR", "TERMINATED"]
    assert len(lab.facts("attempt_failed")) == 1


def test_the_cpp_example_learns_alike_in_lanes_and_alone(new_lab):
    params = {"width": 16, "lr": {"grid_search": [0.003, 0.01, 0.02]}}
    settings = {"metric": "loss", "mode": "min", "stop": {"training_iteration": 2}}
    alone, lab = (
        new_lab().configure("spirals", params, "spirals_stacked", trials_per_worker=n, **settings)
        for n in (1, 3)
    )
    alone.run()
    lab.run(cpus=1)
    expect_alike(lab, alone, 1e-3)
    lab.resume("--set", "stop.training_iteration=20")
    assert lab.best()["metrics"]["loss"] < 0.2
