"""tune.lightning and tune.transformers, with the real libraries."""

import json

import pytest
from harness import ROOT
from stalling import run_with_kills
from trainers import EACH_FRAMEWORK, PBT, expect_clones_to_follow_their_configs, outcome, trainer

pytestmark = pytest.mark.unsanitized
FULL = pytest.mark.full


@EACH_FRAMEWORK
def test_asha_stops_trials_and_the_code_after_runs_at_max_t(lab, framework):
    scheduler = {"type": "asha", "max_t": 3, "reduction_factor": 2}
    rates = {"lr": {"grid_search": [0.3, 0, 0]}}
    said = trainer(lab, framework, rates, scheduler=scheduler).run(cpus=1).stderr
    assert lab.trials("end_reason") == ["max_t", "scheduler", "scheduler"]
    assert [bool(each) for each in lab.trials("summary")] == [True, False, False]
    assert lab.trials("summary")[0]["last"] == pytest.approx(lab.metric("eval_loss")[0])
    assert "trained on" not in said
    assert not (lab.folder / "shared").exists() or not list((lab.folder / "shared").iterdir())


@EACH_FRAMEWORK
def test_pbt_trains_by_the_config_and_five_kills_change_nothing(new_lab, framework):
    undisturbed, killed = (
        trainer(new_lab(), framework, num_samples=3, scheduler=PBT) for _ in "ab"
    )
    undisturbed.run(cpus=1)
    expect_clones_to_follow_their_configs(undisturbed)
    run_with_kills(killed, [3, 14, 7, 13, 9], cpus=1)
    assert outcome(killed) == outcome(undisturbed)


@FULL
@pytest.mark.parametrize(
    ("framework", "params"),
    [
        ("lightning", {"plateau": True, "own_generator": True}),
        ("lightning", {"options": {"val_check_interval": 0.5}}),
        ("lightning", {"options": {"val_check_interval": 2, "accumulate_grad_batches": 3}}),
        ("lightning", {"options": {"max_epochs": -1, "max_steps": 20}}),
        ("lightning", {"options": {"check_val_every_n_epoch": 2}}),
        ("lightning", {"patience": 2}),
        ("lightning", {"unfreezes": True}),
        ("lightning", {"options": {"reload_dataloaders_every_n_epochs": 1}}),
        (
            "lightning",
            {"options": {"reload_dataloaders_every_n_epochs": 2, "val_check_interval": 0.5}},
        ),
        (
            "transformers",
            {
                "patience": 3,
                "options": {
                    "eval_strategy": "steps",
                    "eval_steps": 2,
                    "save_steps": 4,
                    "load_best_model_at_end": True,
                },
            },
        ),
        (
            "transformers",
            {"options": {"eval_strategy": "steps", "eval_steps": 4, "eval_on_start": True}},
        ),
        ("transformers", {"options": {"max_steps": 15}}),
        (
            "transformers",
            {
                "patience": 2,
                "options": {
                    "eval_strategy": "epoch",
                    "save_strategy": "epoch",
                    "load_best_model_at_end": True,
                },
            },
        ),
    ],
    ids=str,
)
def test_a_resume_from_any_result_cannot_be_seen(new_lab, framework, params):
    policy = {"frequency": 1, "num_to_keep": 99}
    whole = trainer(new_lab(), framework, params, checkpoint=policy)
    whole.run()
    kinds = [fact["type"] for fact in whole.facts()]
    saves = [at + 1 for at, kind in enumerate(kinds) if kind == "checkpoint_committed"]
    for lines in {saves[0], saves[len(saves) // 2 - 1], saves[-2]}:
        cut = new_lab()
        cut.copy_experiment(whole, lines)
        cut.resume()
        assert outcome(cut) == outcome(whole)
        assert cut.trials("summary")[0]["last"] == pytest.approx(whole.trials("summary")[0]["last"])


@FULL
@EACH_FRAMEWORK
def test_a_group_trains_as_one(lab, framework):
    group = {"workers": 2, "cpu": 1}
    trainer(lab, framework, num_samples=3, scheduler=PBT, resources_per_trial=group).run()
    expect_clones_to_follow_their_configs(lab, workers=2)
    assert framework != "lightning" or set(lab.metric("eval_rank")) == {0.5}


@FULL
def test_the_state_after_fit_never_passes_for_a_results(lab):
    options = {"max_epochs": 5, "check_val_every_n_epoch": 2}
    trainer(lab, "lightning", {"lr": 0, "options": options}).run()
    assert [fact.get("after_loop") for fact in lab.facts("checkpoint_committed")] == [None, True]


@FULL
def test_a_clone_under_a_fine_tuning_callback_has_its_own_rate(lab):
    trainer(lab, "lightning", {"unfreezes": True}, num_samples=3, scheduler=PBT).run(cpus=1)
    for row in lab.results():
        assert row["metrics"]["eval_moved"] == pytest.approx(row["config"]["lr"], rel=1e-4)


@FULL
def test_a_diverged_trainer_has_no_training_loss_and_old_files_are_warned_of(lab):
    (lab.folder / "shared").mkdir()
    (lab.folder / "shared/model.safetensors").touch()
    trainer(lab, "transformers", {"unvalidated": True, "lr": {"grid_search": [0.1, 1e30]}})
    lab.run("--set", "metric=loss", cpus=1)
    assert lab.best()["trial"] == 0
    assert ["not to shared" in each for each in lab.status()["warnings"]] == [True]


@FULL
def test_a_trainer_that_would_start_its_own_processes_is_refused(lab):
    trainer(lab, "lightning", {"options": {"devices": 2}})
    assert '"workers" in resources_per_trial' in lab.run(status=1).stderr


@FULL
@EACH_FRAMEWORK
def test_verify_passes(lab, framework):
    scheduler = {"type": "pbt", "hyperparam_mutations": {"lr": [0.01, 0.1]}}
    trainer(lab, framework, num_samples=2, scheduler=scheduler)
    assert "unclear" not in lab.tune("verify", lab.config).stdout


@FULL
def test_pbt_fine_tunes_a_model_from_the_hub_whose_checkpoint_gives_its_score(lab):
    lab.config = ROOT / "configs/transformers_pbt.json"
    _, errors = lab.start().communicate(timeout=1200)
    assert lab.trials("training_iteration") == [3] * 4, errors
    assert lab.facts("trial_exploited")
    best = lab.best()
    source = f"""
    import sys, transformers
    sys.path.append("{ROOT}/configs/programs")
    from docstrings_transformers import load_rows
    model = transformers.AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
    tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
    print(model(**transformers.DataCollatorWithPadding(tokenizer)(load_rows(tokenizer)[1])).loss.item())
    """
    loss = json.loads(lab.python(source, best["checkpoint"]).stdout)
    assert loss == pytest.approx(best["metrics"]["eval_loss"], rel=1e-4)
    assert loss < 0.7
