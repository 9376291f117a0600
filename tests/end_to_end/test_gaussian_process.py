"""The Gaussian process beside scikit-learn's."""

import json
import subprocess

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

# A length scale that hides its coordinate from a kernel.
BLIND = 1e12
GIVEN = {"length_scales": [0.3, 0.8], "time_scale": 5.0, "variance": 1.5, "noise": 0.05}


def kernel_of(given, is_fixed=True):
    def matern(scales, nu):
        bounds = [(scale, scale) if scale == BLIND else (1e-3, 1e3) for scale in scales]
        return Matern(scales, "fixed" if is_fixed else bounds, nu)

    in_space = matern([*given["length_scales"], BLIND], 2.5)
    in_time = matern([BLIND, BLIND, given["time_scale"]], 0.5)
    return ConstantKernel(given["variance"]) * in_space * in_time + WhiteKernel(given["noise"])


@pytest.fixture(scope="module")
def problem():
    chance = np.random.default_rng(0)
    inputs, queries = (chance.random((count, 3)) * [1, 1, 10] for count in (60, 20))
    targets = np.sin(6 * inputs[:, 0] + inputs[:, 2] / 3) + inputs[:, 1] ** 2
    return {"inputs": inputs, "targets": targets + chance.normal(0, 0.2, 60), "queries": queries}


@pytest.fixture(scope="module")
def ours(build, problem):
    text = json.dumps({**GIVEN, **{name: values.tolist() for name, values in problem.items()}})
    return json.loads(
        subprocess.check_output([build / "tests/fit_gaussian_process"], input=text, text=True)
    )


def test_predictions_and_likelihood_agree(ours, problem):
    theirs = GaussianProcessRegressor(kernel_of(GIVEN), alpha=0, optimizer=None)
    theirs.fit(problem["inputs"], problem["targets"])
    means, deviations = theirs.predict(problem["queries"], return_std=True)
    assert ours["means"] == pytest.approx(means, abs=1e-9)
    assert ours["deviations"] == pytest.approx(np.sqrt(deviations**2 - GIVEN["noise"]), abs=1e-9)
    assert ours["log_likelihood"] == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fitting_finds_the_same_kernel(ours, problem):
    theirs = GaussianProcessRegressor(kernel_of(GIVEN, is_fixed=False), alpha=0)
    theirs.fit(problem["inputs"], problem["targets"])
    fitted = ours["fitted"]
    assert fitted["log_likelihood"] > ours["log_likelihood"] + 1
    assert fitted["log_likelihood"] == pytest.approx(
        theirs.log_marginal_likelihood_value_, abs=1e-3
    )
    assert fitted["length_scales"] == pytest.approx(
        theirs.kernel_.k1.k1.k2.length_scale[:2], rel=0.02
    )
    assert fitted["noise"] == pytest.approx(theirs.kernel_.k2.noise_level, rel=0.02)
