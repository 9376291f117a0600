"""What a set-up draws, such as a split of the data, is the same after a resume and in a clone."""

import signal
import statistics

import pytest
from harness import strict_json, wait_for
from loops import EACH_LANGUAGE, LANGUAGES, loop
from populations import exploits
from verifying import verify

FORMS = [
    "split_before_track",
    "split_after_track",
    "reads_once",
    "never_reads",
    "reads_after_its_draws",
    "split_between_tracks",
    "split_by_the_seed",
    "stepper",
]
PYTHON_FORMS = [
    "logs_before_its_split",
    "notes_its_start_before_its_split",
    "splits_after_track_and_never_reads",
    "loops_in_a_library",
    "saves_the_iteration",
    "split_by_an_unseeded_numpy_generator",
    "split_by_a_tracked_generator",
]
EACH_FORM = pytest.mark.parametrize(
    ("language", "form"),
    [
        *((language, form) for language in LANGUAGES for form in FORMS),
        *(("Python", form) for form in PYTHON_FORMS),
        *(("Python without source", form) for form in FORMS[:5]),
    ],
)
RANGE = {"uniform": [0.5, 2]}
PROMOTION = {"type": "asha", "promotion": True, "reduction_factor": 2}
PBT = {
    "type": "pbt",
    "hyperparam_mutations": {"x": RANGE},
    "perturbation_interval": 1,
    "synch": True,
}


def search(lab, language, form, scheduler):
    settings = {"num_samples": 4, "stop": {"training_iteration": 8}, "scheduler": scheduler}
    return loop(lab, language, form, {"x": RANGE}, **settings)


@EACH_FORM
def test_a_trial_that_resumes_at_each_rung_equals_an_uninterrupted_one(new_lab, language, form):
    whole, paused = (search(new_lab(), language, form, each) for each in ("fifo", PROMOTION))
    whole.run()
    paused.run()
    assert max(fact["attempt"] for fact in paused.facts("trial_started")) == 3
    uninterrupted = whole.outcome()
    assert [row for row in paused.outcome() if row not in uninterrupted] == []
    assert len(set(whole.metric("split"))) == 4


@EACH_FORM
def test_a_clone_has_its_donors_split_but_draws_of_its_own_and_is_replayed(lab, language, form):
    search(lab, language, form, PBT).run()
    for exploit in exploits(lab):
        assert exploit["after"]["metrics"]["split"] == exploit["donor"]["metrics"]["split"]
    draws = [row["metrics"]["draw"] for row in lab.results()]
    assert len(set(draws)) == len(draws) == 4 * 8
    for clone in {fact["trial"] for fact in lab.facts("trial_exploited")}:
        replayed = strict_json(
            lab.tune("replay", lab.dir, clone, "--json", "--scope", "last").stdout
        )
        assert replayed["metrics"] == replayed["original_metrics"]


@EACH_LANGUAGE
@pytest.mark.parametrize("lines", [25, 45, 70])
def test_a_synchronous_population_that_is_killed_ends_as_an_undisturbed_one(
    new_lab, language, lines
):
    whole, killed = (search(new_lab(), language, "split_after_track", PBT) for _ in range(2))
    whole.run()
    process = killed.start()
    wait_for(lambda: len(killed.facts()) >= lines, interval_s=0)
    process.kill()
    killed.finish(process, -signal.SIGKILL)
    killed.run()
    assert killed.outcome() == whole.outcome()


@EACH_LANGUAGE
def test_a_trial_that_starts_from_another_experiments_checkpoint_has_its_split(new_lab, language):
    first = loop(new_lab(), language, "split_after_track", seed=5)
    first.run()
    (checkpoint,) = first.trials("checkpoint")
    lab = loop(new_lab(), language, "split_after_track", num_samples=2, restore=checkpoint)
    lab.run()
    assert lab.metric("split") == first.metric("split") * 2
    assert len(set(lab.metric("draw") + first.metric("draw"))) == 3


@EACH_LANGUAGE
def test_verify_sees_a_clone_that_sets_up_otherwise_than_its_donor(new_lab, language):
    check = "a clone sets up as its donor did"
    sound = search(new_lab(), language, "split_after_track", PBT)
    assert verify(sound, status=0)[check][0] == "ok"
    verdict, detail = verify(search(new_lab(), language, "split_by_the_id", PBT), status=1)[check]
    assert verdict == "FAILED"
    assert "Seed from trial.seed" in detail


@EACH_LANGUAGE
def test_state_that_changes_after_report_fails_a_trial_once_a_pause_would_lose_it(
    new_lab, language
):
    search(new_lab(), language, "changes_after_report", "fifo").run()
    lab = search(new_lab(), language, "changes_after_report", {**PROMOTION, "grace_period": 2})
    assert "changes between report() and the top of the loop" in lab.run(status=1).stderr
    assert max(lab.trials("training_iteration")) <= 3
    assert {fact["sequel"] for fact in lab.facts("attempt_failed")} == {"give_up"}


def test_so_does_state_that_changes_only_after_the_report_that_a_pause_follows(lab):
    search(lab, "Python", "changes_after_some_reports", PROMOTION)
    assert "changes between report() and the top of the loop" in lab.run(status=1).stderr


SCHEDULERS = {
    "fifo": "fifo",
    "pbt": {**PBT, "hyperparam_mutations": {"lr": {"loguniform": [3e-3, 3e-2]}}},
    "pb2": {"type": "pb2", "hyperparam_bounds": {"lr": [3e-3, 3e-2]}, "synch": True},
    "promotion": PROMOTION,
}


def best_score_on_noise(lab, language, scheduler, seed):
    params = {"lr": {"loguniform": [3e-3, 3e-2]}}
    settings = {"num_samples": 4, "seed": seed, "scheduler": SCHEDULERS[scheduler]}
    settings["stop"] = {"training_iteration": 6}
    if language == "C++":
        lab.configure("memorise", params, "torch_worker", **settings)
    else:
        lab.configure_python("memorise", params, "pytorch_worker.py", **settings)
    lab.run()
    # So rows that it was trained on would show.
    assert max(lab.metric("train_accuracy")) > 0.95
    return lab.best()["metrics"]["score"]


@EACH_LANGUAGE
@pytest.mark.parametrize("seeds", [1, pytest.param(5, marks=pytest.mark.full)])
def test_no_scheduler_learns_labels_that_are_pure_noise(new_lab, language, seeds):
    means = {
        scheduler: statistics.mean(
            best_score_on_noise(new_lab(), language, scheduler, seed) for seed in range(seeds)
        )
        for scheduler in SCHEDULERS
    }
    print(means)
    # An accuracy on 300 rows has a deviation of 0.029. A leak gives 0.7 or more.
    assert max(means.values()) < means["fifo"] + 3 * 0.029 / seeds**0.5
