"""Gives the tests in this folder a GPU: a real one where libtorch has CUDA, or a simulated one."""

import os
import subprocess
from typing import NamedTuple

import pytest
from harness import ROOT

from tools.benchmarks.cards import visible_cards


class Gpus(NamedTuple):
    cards: list
    environment: dict
    is_simulated: bool


def simulated_environment(build, contexts):
    environment = {**os.environ, "SIMULATED_CUDA_CONTEXTS": str(contexts)}
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    command = [ROOT / "tests/simulated_cuda/run", "--build", build, "env", "-0"]
    printed = subprocess.check_output(command, env=environment, text=True)
    return dict(entry.split("=", 1) for entry in printed.split("\0") if entry)


@pytest.fixture(scope="session")
def gpus(request, build, tmp_path_factory):
    libraries = subprocess.check_output(["ldd", build / "tests/torch_worker"], text=True)
    is_simulated = "libtorch_cuda" not in libraries
    contexts = tmp_path_factory.mktemp("contexts")
    environment = simulated_environment(build, contexts) if is_simulated else dict(os.environ)
    cards = visible_cards(environment)[:2]
    if not cards and not is_simulated:
        pytest.skip("libtorch's CUDA build sees no GPU, and only its CPU build can simulate one")
    environment["CUDA_VISIBLE_DEVICES"] = ",".join(card.id for card in cards)
    request.config.closing_lines.append(
        f"The GPU tests ran on: {', '.join(card.name for card in cards)}."
        + (" Kernels, streams, NCCL and speed are unproven." if is_simulated else "")
    )
    return Gpus(cards, environment, is_simulated)


@pytest.fixture(autouse=True)
def _needed_kind_of_gpu(request, gpus):
    if gpus.is_simulated and (mark := request.node.get_closest_marker("real_gpu")):
        pytest.skip(f"the simulated GPU has no {mark.args[0]}")
    if not gpus.is_simulated and request.node.get_closest_marker("simulated_gpu"):
        pytest.skip("it needs the simulated GPU")


@pytest.fixture
def new_lab(new_lab, gpus):
    def make():
        lab = new_lab()
        changes = gpus.environment.items() - os.environ.items()
        lab.environment.update(changes, PATH=lab.environment["PATH"])
        if gpus.is_simulated:
            lab.environment["PATH"] = f"{ROOT}/tests/simulated_cuda/bin:{lab.environment['PATH']}"
        return lab

    return make
