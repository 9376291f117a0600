"""The GPU tests can fail: each of these faults, planted in a copy of tune, fails one of them."""

import shutil
import subprocess
import sys

import pytest
from harness import ROOT

pytestmark = [pytest.mark.simulated_gpu, pytest.mark.unsanitized]

AFTER_LOADING = """
load = OptimizerState.load_state_dict

def load_wrongly(self, saved):
    load(self, saved)
    for parameter, state in self._optimizer.state.items():
        {}

OptimizerState.load_state_dict = load_wrongly
"""
READING_IN_PLACE = """
import ctypes, torch
torch.Tensor.item = lambda self: ctypes.c_float.from_address(self.data_ptr()).value
"""
PBT = "test_gpu_checkpoints.py::{}[plain]".format(
    "test_pytorch_under_pbt_on_a_gpu_resumes_bit_for_bit_and_moves_to_the_cpu_and_back"
)
FAULTS = {
    "a moment left on the host": (
        "_state/optim/tracked.py",
        AFTER_LOADING.format('state["exp_avg"] = state["exp_avg"].cpu()'),
        PBT,
        "same device",
    ),
    "a step count moved to the device": (
        "_state/optim/tracked.py",
        AFTER_LOADING.format('state["step"] = state["step"].to(parameter.device)'),
        PBT,
        '>           assert metrics["steps_on"]',
    ),
    "a metric read without a copy": (
        "_shared/metrics.py",
        READING_IN_PLACE,
        "test_gpu_workers.py::test_a_cuda_tensor_is_a_metric",
        "signal 11",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_a_test(tmp_path, build, fault):
    module, code, test, symptom = FAULTS[fault]
    for folder in ("bin", "share/tune/python"):
        shutil.copytree(build / folder, tmp_path / folder)
    for folder in ("lib", "tests"):
        (tmp_path / folder).symlink_to(build / folder)
    with (tmp_path / "share/tune/python/tune" / module).open("a") as file:
        file.write(code)
    options = [f"--build={tmp_path}", f"--basetemp={tmp_path}/tmp", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, f"{ROOT}/tests/gpu/{test}"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert "1 failed" in printed
    assert symptom in printed
