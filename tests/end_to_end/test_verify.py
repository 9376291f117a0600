"""`tune verify` on sound trainables, and on ones with a planted fault."""

import signal

import pytest
from harness import wait_for
from verifying import verify

REUSE = "a reused worker equals a fresh one"
RESTORE = "a restored trial equals an uninterrupted one"
RATE = 'a mutated "lr" takes effect'
PBT = {"type": "pbt", "hyperparam_mutations": {"lr": {"loguniform": [0.01, 0.3]}}}


def failed(findings):
    return {check: detail for check, (verdict, detail) in findings.items() if verdict == "FAILED"}


def descend(lab, scheduler=PBT, **params):
    return lab.configure("descend", params, "population_worker", num_samples=4, scheduler=scheduler)


@pytest.mark.parametrize("noise", [0, 1e-7])
@pytest.mark.parametrize(
    ("fault", "check", "advice"),
    [
        ("static_state", REUSE, "look for a static"),
        ("static_config", REUSE, "look for a static"),
        ("untracked_optimizer", RESTORE, "track the optimizer"),
        ("overwritten_rate", RATE, "Loading the checkpoint overwrites it"),
    ],
)
def test_a_planted_fault_fails_its_own_check_alone(lab, fault, check, advice, noise):
    failures = failed(verify(descend(lab, fault=fault, noise=noise), status=1))
    assert list(failures) == [check]
    assert advice in failures[check]


@pytest.mark.parametrize("noise", [0, 1e-7, 100])
def test_a_sound_trainable_passes_however_noisy(lab, noise):
    findings = verify(descend(lab, noise=noise), status=0)
    assert ("not deterministic" in findings["it trains and reports"][1]) == (noise > 0)
    assert findings[REUSE][0] == findings[RESTORE][0] == "ok"
    assert findings[RATE][0] == "ok" or noise > 1


def test_a_static_config_is_caught_though_every_member_begins_with_the_same(lab):
    assert list(failed(verify(descend(lab, fault="static_config", lr=0.01), status=1))) == [REUSE]


def test_an_effect_that_the_experiments_metric_is_too_coarse_for_shows_in_another(lab):
    assert verify(descend(lab, coarse=True), status=0)[RATE][0] == "ok"


def test_what_may_be_a_clock_is_no_failure(lab):
    verdict, detail = verify(descend(lab, clock=True), status=0)[RESTORE]
    assert verdict == "unclear"
    assert '"seconds" is 1 at iteration 4, not 4' in detail


def test_nothing_passes_or_fails_before_the_metric_has_come(lab):
    descend(lab, fault="untracked_optimizer", scored_from=9)
    findings = verify(lab, status=0)
    assert findings[RESTORE][0] == findings[REUSE][0] == "unclear"
    assert list(failed(verify(lab, "--steps", 12, status=1))) == [RESTORE]


def test_a_mutated_value_that_is_never_read_is_named(lab):
    scheduler = {"type": "pb2", "hyperparam_bounds": {"lr": [0.01, 0.3], "momentun": [0, 1]}}
    failures = failed(verify(descend(lab, scheduler), status=1))
    assert list(failures) == ['a mutated "momentun" takes effect']
    assert "does not use it" in next(iter(failures.values()))


def test_libtorch_trainables_pass(lab):
    lab.configure("regress", {}, "torch_worker", num_samples=2, scheduler=PBT)
    assert {verdict for verdict, _ in verify(lab, status=0).values()} == {"ok"}


def test_a_trainable_without_state_fails_only_where_the_scheduler_needs_some(lab):
    assert verify(lab.configure("walk"), status=0)[RESTORE][0] == "skipped"
    lab.configure("walk", num_samples=2, scheduler=PBT)
    assert "saves nothing" in failed(verify(lab, status=1))[RESTORE]


@pytest.mark.parametrize(
    ("params", "settings", "cause"),
    [
        ({"fault": "no such layer", "fault_at": 2}, {}, "no such layer"),
        ({"fault": "segv"}, {}, "last words"),
        ({"step_s": 100}, {"iteration_timeout_s": 0.2}, "timed out"),
        ({}, {"metric": "scoer"}, 'Did you mean "score"?'),
    ],
)
def test_a_trainable_that_cannot_train_is_one_failure_with_its_cause(lab, params, settings, cause):
    findings = verify(lab.configure("walk", params, **settings), status=1)
    assert list(findings) == ["it trains and reports"]
    assert cause in findings["it trains and reports"][1]


def test_an_interrupted_verification_leaves_nothing_behind(lab):
    lab.configure("walk", {"log_steps": True, "wait_at": 2}).environment["TMPDIR"] = str(lab.folder)
    process = lab.spawn(lab.build / "bin/tune", "verify", lab.config)
    wait_for(lambda: list(lab.folder.glob("tune-verify-*/*/steps")))
    process.send_signal(signal.SIGINT)
    lab.finish(process, 130)
    assert list(lab.folder.iterdir()) == [lab.config]
