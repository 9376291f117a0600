"""PBT and PB2, through the real command."""

import json
import math
import signal

import pytest
from harness import wait_for
from populations import BOTH, EITHER_WAY, UNIT, exploits, population


def values_of(lab, name):
    return [row["config"][name] for row in lab.results()]


@pytest.mark.parametrize(("scheduler", "synch"), [("fifo", None), ("pbt", True), ("pbt", False)])
def test_the_papers_toy_is_solved_by_pbt_alone(lab, scheduler, synch):
    points = [{"h0": 1, "h1": 0}, {"h0": 0, "h1": 1}]
    space = {"h0": UNIT, "h1": UNIT}
    settings = {"search": {"points_to_evaluate": points}}
    population(
        lab,
        space,
        space,
        members=2,
        steps=200,
        trainable="paper_toy",
        synch=synch,
        perturbation_interval=4,
        settings=settings,
    )
    if scheduler == "fifo":
        lab.run("--set", "scheduler=fifo")
        assert lab.metric("score") == pytest.approx([0.39, 0.39])
    else:
        lab.run(cpus=2 if synch else 1)
        assert max(lab.metric("score")) > 1.19


@BOTH
@EITHER_WAY
def test_a_clone_trains_with_its_perturbed_rate_and_its_donors_moments(lab, kind, synch):
    domains = {"lr": {"loguniform": [1e-4, 1e-1]}}
    population(
        lab,
        {"lr_decay": 1},
        domains,
        kind,
        2,
        60,
        trainable="regress",
        program="torch_worker",
        synch=synch,
    ).run()
    assert all(row["metrics"]["lr"] == row["config"]["lr"] for row in lab.results())
    found = exploits(lab)
    assert any(each["after"]["config"]["lr"] != each["donor"]["config"]["lr"] for each in found)
    for each in found:
        assert each["after"]["metrics"]["moments_before"] == each["donor"]["metrics"]["moments"]
    assert len(set(lab.metric("pid"))) <= 2


@BOTH
@EITHER_WAY
def test_no_restore_fails_with_one_checkpoint_kept_and_slow_restores(lab, kind, synch):
    settings = {"checkpoint": {"num_to_keep": 1, "keep_best": 0}}
    params = {"load_s": 0.05, "step_s": 0.002, "luck": 1}
    population(
        lab,
        params,
        {"x": UNIT},
        kind,
        steps=25,
        perturbation_interval=1,
        synch=synch,
        settings=settings,
    ).run(cpus=4)
    assert lab.facts("attempt_failed") == []
    assert len(exploits(lab)) > 1
    assert len(lab.checkpoints()) == 4


@EITHER_WAY
def test_a_clone_gets_the_state_that_was_scored_and_the_whole_config(lab, synch):
    params = {"step_s": 0.005, "unmutated": UNIT, "trace": True}
    population(
        lab,
        params,
        {"x": UNIT},
        steps=20,
        perturbation_interval=3,
        synch=synch,
        settings={"checkpoint": {"frequency": 10}},
    ).run(cpus=4)
    for each in exploits(lab):
        after, donor = each["after"], each["donor"]
        assert each["before"]["training_iteration"] % 3 == donor["training_iteration"] % 3 == 0
        assert after["metrics"]["score"] == donor["metrics"]["score"] + after["config"]["x"]
        assert after["metrics"]["path"] == donor["metrics"]["path"] + str(after["trial"])
        assert after["config"]["unmutated"] == donor["config"]["unmutated"]
        assert after["metrics"]["seed"] == donor["metrics"]["seed"]
    for trial in lab.trials():
        assert (
            json.loads((lab.trial_dir(trial["id"]) / "params.json").read_text()) == trial["config"]
        )


@pytest.mark.parametrize(
    "scheduler",
    [
        {"type": "pbt", "hyperparam_mutations": {"x": UNIT}, "perturbation_interval": 100},
        {"type": "asha", "promotion": True},
    ],
)
def test_a_trainable_that_saves_nothing_is_refused_at_its_first_result(lab, scheduler):
    finished = lab.configure("walk", num_samples=4, scheduler=scheduler).run(status=1, cpus=1)
    assert (
        "needs checkpoints, but the trainable saves nothing. Call trial.track()" in finished.stderr
    )
    assert len(lab.results()) == 1


def test_a_population_of_one_just_trains(lab):
    lab.configure(
        "walk",
        {"steps": 9},
        scheduler={"type": "pbt", "synch": True, "hyperparam_mutations": {"x": UNIT}},
    ).run()
    assert len(lab.facts("trial_started")) == 1
    assert len(set(values_of(lab, "x"))) == 1
    assert lab.trials("training_iteration") == [9]


@BOTH
def test_a_barrier_outlasts_a_member_that_ends_early_and_one_that_always_crashes(lab, kind):
    params = {"quitter": 1, "crasher": 2}
    population(
        lab,
        params,
        {"x": UNIT},
        kind,
        5,
        synch=True,
        burn_in_period=5,
        settings={"max_failures": 2},
    ).run(status=1)
    assert lab.trials("status") == ["TERMINATED", "TERMINATED", "ERROR", "TERMINATED", "TERMINATED"]
    assert lab.trials("training_iteration") == [12, 3, 2, 12, 12]
    assert [each["before"]["training_iteration"] for each in exploits(lab)] == [5, 7, 9, 11]


def test_an_asynchronous_member_waits_for_no_other(lab):
    process = population(lab, {"sleeper": 0}, {"x": UNIT}, members=3).start(cpus=3)
    wait_for(lambda: len(lab.facts("trial_ended")) == 2)
    (lab.folder / "go").touch()
    lab.finish(process)
    assert lab.trials("training_iteration") == [12, 12, 12]


def test_members_beyond_the_slots_take_turns_on_warm_workers_within_an_interval(lab):
    params = {"step_s": {"uniform": [0, 0.004]}}
    population(lab, params, {"x": UNIT}, members=7, steps=15, perturbation_interval=3).run()
    reached = [0] * 7
    for fact in lab.facts("result_reported"):
        reached[fact["trial"]] = fact["iteration"]
        assert max(reached) - min(reached) <= 3
    assert reached == [15] * 7
    assert len({fact["pid"] for fact in lab.facts("trial_started")}) == 2


def test_a_diverged_member_is_never_a_donor_and_is_rescued(lab):
    population(lab, {"diverger": 0}, {"x": UNIT}, members=2, synch=True).run()
    first = exploits(lab)[0]
    assert (first["before"]["trial"], first["before"]["metrics"]["score"]) == (0, "NaN")
    assert "NaN" not in lab.metric("score")


def test_ties_break_by_the_seed(new_lab):
    def losers(seed):
        lab = population(
            new_lab(),
            {"zero": 0, "gain": "zero"},
            {"x": UNIT},
            synch=True,
            steps=30,
            settings={"seed": seed},
        )
        lab.run()
        return [fact["trial"] for fact in lab.facts("trial_exploited")]

    assert losers(0) == losers(0) != losers(1)
    assert len(set(losers(0))) > 2


def test_dropout_stays_in_range_where_more_is_better(lab):
    population(
        lab,
        {"gain": "dropout"},
        {"dropout": {"uniform": [0, 0.9]}},
        steps=101,
        perturbation_interval=1,
        synch=True,
    ).run()
    assert len(lab.facts("trial_exploited")) == 100
    assert min(values_of(lab, "dropout")) >= 0
    assert max(values_of(lab, "dropout")) == 0.9


def test_an_integer_at_two_stays_an_integer_and_moves_both_ways(lab):
    params = {"n": 2, "x": 0, "luck": 1}
    population(
        lab,
        params,
        {"n": {"randint": [1, 10]}},
        members=8,
        steps=30,
        synch=True,
        resample_probability=0,
        perturbation_interval=1,
    ).run()
    assert all(type(value) is int for value in values_of(lab, "n"))
    moves = {(each["donor"]["config"]["n"], each["after"]["config"]["n"]) for each in exploits(lab)}
    assert {after for before, after in moves if before == 2} == {1, 3}


def test_pb2_keeps_nesting_covers_decades_and_keeps_integers_and_choices(lab):
    bounds = {
        "optimizer": {"lr": [1e-6, 1e-1]},
        "batch": {"randint": [16, 513]},
        "model/kind": ["a", "b"],
    }
    population(
        lab, {"x": 0, "luck": 1, "optimizer": {"kind": "sgd"}}, bounds, "pb2", 40, 7, synch=True
    ).run()
    for configs in (
        [fact["config"] for fact in lab.facts(kind)]
        for kind in ("trial_created", "trial_exploited")
    ):
        rates = [config["optimizer"]["lr"] for config in configs]
        assert all(1e-6 <= rate <= 1e-1 for rate in rates)
        assert len({math.floor(math.log10(rate)) for rate in rates}) >= 4
        assert all(
            type(config["batch"]) is int and 16 <= config["batch"] <= 512 for config in configs
        )
        assert {config["model"]["kind"] for config in configs} == {"a", "b"}
        assert all(config["optimizer"]["kind"] == "sgd" for config in configs)
    assert len({fact["config"]["optimizer"]["lr"] for fact in lab.facts("trial_created")}) == 40


@pytest.mark.parametrize(
    ("scheduler", "known", "mutated", "is_doubted"),
    [
        ("pbt", "lr", ["lrr"], True),
        ("pb2", "momentum", ["momentun"], True),
        ("pbt", "lr", ["momentum"], False),
        ("pbt", "beta1", ["beta2"], False),
        ("pbt", "lr_d", ["lr_d", "lr_g"], False),
    ],
)
def test_a_mutation_that_looks_misspelt_is_refused(lab, scheduler, known, mutated, is_doubted):
    population(lab, {known: UNIT}, dict.fromkeys(mutated, UNIT), scheduler)
    refusal = f'it mutates "{mutated[-1]}", which param_space lacks. Did you mean "{known}"?'
    assert (refusal in lab.tune("check", lab.config, status=2 * is_doubted).stderr) == is_doubted


def test_pb2_bounds_written_high_then_low_are_the_same_range_with_one_warning(new_lab):
    usual, turned = (
        population(new_lab(), {}, {"x": bounds}, "pb2", synch=True)
        for bounds in ([1e-7, 1e-3], [1e-3, 1e-7])
    )
    assert "high then low" not in usual.run().stderr
    assert (
        turned.run().stderr.count("hyperparam_bounds.x: the bounds are written high then low") == 1
    )
    assert turned.outcome() == usual.outcome()


@BOTH
def test_a_synchronous_run_depends_on_the_seed_alone(new_lab, kind):
    def outcome(cpus, **settings):
        params = {"luck": 1, "step_s": {"uniform": [0, 0.003]}}
        lab = population(
            new_lab(),
            params,
            {"x": UNIT},
            kind,
            6,
            synch=True,
            quantile_fraction=0.5,
            settings=settings,
        )
        lab.run(cpus=cpus)
        return lab.outcome()

    assert outcome(1) == outcome(4) == outcome(6, reuse_actors=False) != outcome(6, seed=1)


@BOTH
def test_a_synchronous_run_killed_before_at_and_after_a_barrier_has_the_same_lineage(new_lab, kind):
    def configure(lab):
        settings = {"checkpoint": {"num_to_keep": 100}}
        return population(
            lab,
            {"luck": 1},
            {"x": UNIT},
            kind,
            steps=8,
            synch=True,
            quantile_fraction=0.5,
            settings=settings,
        )

    whole = configure(new_lab())
    whole.run()
    barrier = whole.facts("trials_woken")[1]["line"]
    for lines in range(barrier - 6, barrier + 4):
        cut = configure(new_lab())
        cut.copy_experiment(whole, lines)
        cut.run()
        assert cut.outcome() == whole.outcome()
        assert cut.best()["schedule"] == whole.best()["schedule"]


@BOTH
def test_an_interrupted_and_extended_run_equals_a_longer_one(new_lab, kind):
    params = {"luck": 1, "step_s": 0.005}
    whole, lab = (
        population(
            new_lab(),
            params,
            {"x": UNIT},
            kind,
            steps=steps,
            synch=True,
            perturbation_interval=4,
            settings={"checkpoint": {"keep_best": 1}},
        )
        for steps in (20, 12)
    )
    whole.run()
    process = lab.start()
    wait_for(lambda: lab.facts("trial_exploited"))
    process.send_signal(signal.SIGINT)
    lab.finish(process, 130)
    lab.resume()
    lab.resume("--set", "stop.training_iteration=20")
    assert lab.outcome() == whole.outcome()


def test_intervals_count_the_time_gained_since_the_donors_point(lab):
    domains = {"batch": {"randint": [10, 100]}, "x": UNIT}
    population(
        lab,
        {"step_s": 0.002},
        domains,
        steps=60,
        time_attr="timesteps",
        perturbation_interval=200,
        synch=True,
    ).run()
    cloned_at = {
        (each["after"]["trial"], each["after"]["training_iteration"]) for each in exploits(lab)
    }
    starts = {fact["trial"]: 0 for fact in lab.facts("trial_created")}
    batches = {
        (row["trial"], row["training_iteration"]): row["config"]["batch"] for row in lab.results()
    }
    latest = {}
    for fact in lab.facts():
        if fact["type"] == "result_reported":
            key, timesteps = (fact["trial"], fact["iteration"]), fact["metrics"]["timesteps"]
            if key in cloned_at:
                starts[fact["trial"]] = timesteps - batches[key]
            latest[fact["trial"]] = (timesteps, batches[key])
        elif fact["type"] == "trial_paused":
            timesteps, batch = latest[fact["trial"]]
            assert 200 <= timesteps - starts[fact["trial"]] < 200 + batch
            starts[fact["trial"]] = timesteps


def test_a_function_that_returns_at_a_point_is_saved_there(lab):
    population(lab, {"steps": 6, "step_s": 0.01}, {"x": UNIT}, quantile_fraction=0.5).run(
        "--set", "stop=null", cpus=4
    )
    for trial in lab.trials():
        saved = json.loads((lab.folder / trial["checkpoint"] / "state").read_text())
        assert saved["score"] == trial["metrics"]["score"]


def test_a_clone_with_no_step_left_ends_with_the_config_of_its_results(lab):
    population(lab, {"steps": 4}, {"x": UNIT}, synch=True).run()
    last = {row["trial"]: row["config"] for row in lab.results()}
    assert len(lab.facts("trial_exploited")) == 2
    assert lab.trials("config") == list(last.values())
