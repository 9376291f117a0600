"""Scripts with {checkpoint_dir} and {until}."""

import json
from pathlib import Path

import pytest
from harness import PROGRAMS
from populations import exploits
from stalling import run_with_kills
from verifying import verify

SCRIPT = str(PROGRAMS / "saving_script.sh")
RATES = {"rate": {"grid_search": [8, 4, 2, 1]}}


def saving(lab, params=RATES, code=None, counter="epoch", steps=8, **settings):
    program = ["bash", "-c", code, "script"] if code else [SCRIPT]
    trainable = {
        "script": [*program, "{rate}", "{checkpoint_dir}", "{until}"],
        "iteration": counter,
    }
    settings.setdefault("stop", {"training_iteration": steps})
    return lab.configure(trainable, params, None, **settings)


def population(lab, kind="pbt", **options):
    key = "hyperparam_mutations" if kind == "pbt" else "hyperparam_bounds"
    scheduler = {"type": kind, key: {"rate": {"randint": [1, 99]}}, "perturbation_interval": 2}
    return saving(lab, {}, num_samples=4, scheduler={**scheduler, "synch": True, **options})


def starts(lab, trial):
    lines = (lab.trial_dir(trial) / "output.log").read_text().splitlines()
    return [int(line.split()[-1]) for line in lines if line.startswith("going on")]


@pytest.mark.parametrize("promotion", [False, True])
@pytest.mark.parametrize("counter", ["epoch", None])
def test_asha_stops_trials_and_the_script_exits_only_at_rungs(lab, promotion, counter):
    scheduler = {"type": "asha", "promotion": promotion, "reduction_factor": 2, "grace_period": 2}
    saving(lab, scheduler=scheduler, counter=counter)
    if counter is None:
        lab.config.write_text(
            lab.config.read_text().replace('"iteration": null', '"pattern": " score (\\\\d+)"')
        )
    lab.run(cpus=1)
    assert lab.trials("training_iteration")[::3] == [8, 2]
    assert starts(lab, 0) == [0, 2, 4]
    assert (Path(lab.best()["checkpoint"]) / "state").read_text() == "8 64\n"
    assert lab.status()["warnings"] == []
    assert list(lab.dir.glob("trials/*/.script_state*")) == []


@pytest.mark.parametrize("kind", ["pbt", "pb2"])
@pytest.mark.parametrize("from_zero", [0, 1])
def test_a_clone_goes_on_from_its_donors_state_at_its_own_rate(lab, kind, from_zero):
    lab.environment["FROM_ZERO"] = str(from_zero)
    population(lab, kind).run()
    for each in exploits(lab):
        gain = each["after"]["metrics"]["score"] - each["donor"]["metrics"]["score"]
        assert gain == each["after"]["config"]["rate"]
    assert all(
        row["metrics"]["epoch"] + from_zero == row["training_iteration"] for row in lab.results()
    )
    best = lab.best()
    assert (
        json.loads(lab.tune("replay", lab.dir, best["trial"], "--json").stdout)["metrics"]
        == best["metrics"]
    )


def test_until_counts_in_the_states_own_life(new_lab):
    first = saving(new_lab(), {"rate": 1}, steps=5)
    first.run()
    second = saving(new_lab(), {"rate": 10}, steps=2, restore=first.best()["checkpoint"])
    second.run()
    assert second.trials("metrics") == [{"epoch": 7, "rate": 10, "score": 25}]


def test_a_run_killed_five_times_ends_as_an_undisturbed_one(new_lab):
    undisturbed, killed = population(new_lab()), population(new_lab())
    undisturbed.run(cpus=1)
    run_with_kills(killed, [2, 5, 6, 3, 8], cpus=1)
    assert killed.outcome() == undisturbed.outcome()
    assert len(killed.results()) == 32


def test_frequency_makes_it_save_and_a_raised_stop_extends_it(lab):
    saving(lab, {"rate": 1}, steps=5, checkpoint={"frequency": 2}).run()
    lab.resume("--set", "stop.training_iteration=7")
    assert starts(lab, 0) == [0, 2, 4, 5, 6]
    assert [row["metrics"]["score"] for row in lab.results()] == [1, 2, 3, 4, 5, 6, 7]


def test_the_scripts_own_counter_can_be_the_time(lab):
    saving(lab, {"rate": 1}, stop={"epoch": 9}).run()
    assert starts(lab, 0) == [0]
    assert (Path(lab.best()["checkpoint"]) / "state").read_text() == "9 9\n"


def test_iterations_follow_a_counter_that_is_scored_now_and_then(lab):
    lab.environment["EVERY"] = "2"
    population(lab).run()
    assert lab.trials("training_iteration") == lab.metric("epoch") == [8] * 4


def test_a_script_that_ends_by_itself_is_finished_with_its_state(lab):
    lab.environment["OWN_END"] = "3"
    saving(lab, {"rate": 1}).run()
    assert lab.trials("end_reason") == ["finished"]
    assert (Path(lab.best()["checkpoint"]) / "state").read_text() == "3 3\n"


@pytest.mark.parametrize(
    ("code", "counter", "cause"),
    [
        ("seq -f 'epoch %g score 1' $3", "epoch", "had saved nothing"),
        ("touch $2/x; seq -f 'epoch %g score 1' $3", "epoch", "has gone back"),
        ("touch $2/x; seq -f score=%g $3", None, "printed a further result"),
        ("touch $2/x; seq -f 'epoch %g score 1' 9", "epoch", "printed a further result"),
        ("touch $2/x; echo score=1", None, "cannot tell whether it has stopped early"),
        ("touch $2/x; echo epoch 0.5 score 1", "epoch", "whole numbers"),
    ],
)
def test_a_script_that_breaks_the_contract_is_told_how(lab, code, counter, cause):
    saving(lab, {"rate": 1}, code, counter, checkpoint={"frequency": 3})
    assert cause in lab.run(status=1).stderr


def test_verify_finds_state_that_the_script_does_not_save(new_lab):
    assert {verdict for verdict, _ in verify(population(new_lab()), status=0).values()} == {"ok"}
    code = "n=$(ls $2 | wc -l); for i in $(seq $(($3 - n))); do echo score=$i; mktemp -p $2; done"
    findings = verify(saving(new_lab(), {"rate": 1}, code, None), status=1)
    assert findings["a restored trial equals an uninterrupted one"][0] == "FAILED"


@pytest.mark.parametrize("from_zero", [0, 1])
@pytest.mark.parametrize("frequency", [None, 3, 4])
def test_a_stretch_need_not_end_with_an_evaluation(lab, from_zero, frequency):
    lab.environment |= {"EVERY": "3", "FROM_ZERO": str(from_zero)}
    saving(lab, {"rate": 1}, steps=9, checkpoint={"frequency": frequency}).run()
    scores = [row["metrics"].get("score") for row in lab.results()]
    assert scores == [None, None, 3, None, None, 6, None, None, 9]


@pytest.mark.parametrize(
    ("code", "frequency", "counts"),
    [
        ("seq -f 'epoch %g score 1' $(($(cat $2/n) + 1)) $3", 1, [1, 2, 3, 4]),
        ("[ -e $2/n ] || echo epoch 0 score 1; echo epoch $3 score 1", 1, [1, 2, 3, 4]),
        ("echo epoch $(($3 - 1)) score 1", 4, [0, 1, 2, 3]),
    ],
)
def test_the_counter_may_begin_at_zero_or_one(lab, code, frequency, counts):
    saving(
        lab, {"rate": 1}, f"{code}; echo $3 > $2/n", steps=4, checkpoint={"frequency": frequency}
    )
    lab.run()
    assert [row["metrics"]["epoch"] for row in lab.results()] == counts


def test_an_iteration_that_is_trained_again_is_warned_of(lab):
    code = "seq -f 'epoch %g score 1' $(cat $2/n || echo 1) $3; echo $3 > $2/n"
    saving(lab, {"rate": 1}, code, checkpoint={"frequency": 4}).run()
    assert ["older than their results" in each for each in lab.status()["warnings"]] == [True]


def test_files_keep_their_times_and_a_linked_file_cannot_change_a_checkpoint(lab):
    code = """
    [ $3 = 1 ] || [ "$(ls -t $2 | xargs)" = "model $(seq $(($3 - 1)) -1 1 | xargs)" ] || exit 1
    touch -d @$3 $2/$3; echo $3 > $TUNE_TRIAL_DIR/model; ln -f $TUNE_TRIAL_DIR/model $2/model
    echo score=-$3
    """
    saving(lab, {"rate": 1}, code, None, checkpoint={"frequency": 1}).run()
    assert (Path(lab.best()["checkpoint"]) / "model").read_text() == "1\n"


def test_the_best_of_an_earlier_run_is_no_new_result(lab):
    code = "[ -e $2/done ] || seq -f score=%g $3; touch $2/done; echo Best score: 3"
    saving(lab, {"rate": 1}, code, None, checkpoint={"frequency": 3}).run()
    assert lab.trials("training_iteration") == [3]
