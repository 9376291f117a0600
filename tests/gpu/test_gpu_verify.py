"""`tune verify` moves a checkpoint between devices."""

import pytest
from gpu_runs import configure_in
from verifying import verify

DEVICES = "a checkpoint moves from the GPU to the CPU and back"


@pytest.mark.parametrize(("dropout", "verdict"), [(0, "ok"), (0.2, "unclear")])
def test_torch_state_passes_though_dropout_draws_other_numbers_on_the_cpu(lab, dropout, verdict):
    findings = verify(configure_in("C++", lab, "regress", {"dropout": dropout}), status=0)
    assert findings.pop(DEVICES)[0] == verdict
    assert {each for each, _ in findings.values()} == {"ok"}


@pytest.mark.parametrize(
    ("habit", "verdict", "detail"),
    [
        (None, "ok", ""),
        ("no_map_location", "FAILED", "saved on the GPU and restored on the CPU, it fails"),
        ("skips_other_devices", "FAILED", "Some state is lost or changed"),
        pytest.param("always_cuda", "skipped", "not run without a GPU", marks=pytest.mark.full),
        pytest.param("dropout", "unclear", "it restores both ways", marks=pytest.mark.full),
    ],
)
def test_torch_save_and_torch_load_are_checked_too(lab, habit, verdict, detail):
    configure_in("Python", lab, "pickled", {"habit": habit})
    findings = verify(lab, status=int(verdict == "FAILED"))
    assert findings[DEVICES][0] == verdict
    assert detail in findings[DEVICES][1]
