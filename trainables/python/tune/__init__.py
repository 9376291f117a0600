"""Hyperparameter tuning: `tune.run` searches, and `tune.open` reads the results of any run.

What a trainable uses, `Trial` and `Trainable`, needs only the standard library.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tune._driver.callbacks import Callback, LiveTrial, Stopper
    from tune._driver.domains import (
        choice,
        grid_search,
        lograndint,
        loguniform,
        qlograndint,
        qloguniform,
        qrandint,
        qrandn,
        quniform,
        randint,
        randn,
        uniform,
    )
    from tune._driver.error import Error
    from tune._driver.records import Confirmation, Finalist, Result, TrialResult
    from tune._driver.results import Results
    from tune._driver.results import open as open
    from tune._driver.run import run
    from tune._driver.sampling import sample_from
    from tune._state.parts import load
    from tune._worker.stacked.stack import Stack as Stack
    from tune._worker.stacked.stacked import Stacked
    from tune._worker.trainable import Trainable
    from tune._worker.trial import Trial

# Without `open`, so that `from tune import *` does not hide the built-in one, and without `Stack`,
# which needs torch.
__all__ = [
    "Callback",
    "Confirmation",
    "Error",
    "Finalist",
    "LiveTrial",
    "Result",
    "Results",
    "Stacked",
    "Stopper",
    "Trainable",
    "Trial",
    "TrialResult",
    "choice",
    "grid_search",
    "load",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "run",
    "sample_from",
    "uniform",
]

# Each is imported at its first use, so that a worker does not load the driver, nor the reverse.
_MODULES = {
    **dict.fromkeys(__all__, "_driver.domains"),
    **dict.fromkeys(["Results", "open"], "_driver.results"),
    **dict.fromkeys(["Confirmation", "Finalist", "Result", "TrialResult"], "_driver.records"),
    **dict.fromkeys(["Callback", "LiveTrial", "Stopper"], "_driver.callbacks"),
    "sample_from": "_driver.sampling",
    "Error": "_driver.error",
    "run": "_driver.run",
    "load": "_state.parts",
    "Stack": "_worker.stacked.stack",
    "Stacked": "_worker.stacked.stacked",
    "Trainable": "_worker.trainable",
    "Trial": "_worker.trial",
}

_FRAMEWORKS = ("lightning", "transformers", "xgboost", "lightgbm")

_FROM_RAY = {
    "report": "In a trainable, use trial.report(metrics)",
    "get_checkpoint": "In a trainable, use trial.checkpoint, or trial.track(model=model)",
    "Checkpoint": "In a trainable, use trial.report(metrics, checkpoint=folder)",
    "get_context": "In a trainable, use trial.id and trial.dir",
    "with_parameters": "Use functools.partial(train, data=data), or trial.cached(key, make)",
    "with_resources": 'Use tune.run(train, resources_per_trial={"gpu": 1})',
    "Tuner": "Use tune.run(train, param_space=..., metric=..., mode=...)",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _FRAMEWORKS:  # a pickled function does not always bring its imports
            return importlib.import_module(f"tune.{name}")
        if name not in _MODULES:
            hint = (
                f" {_FROM_RAY[name]}, or `from tune.ray import tune`." if name in _FROM_RAY else ""
            )
            raise AttributeError(f'tune has no "{name}".{hint}')
        globals()[name] = getattr(importlib.import_module(f"tune.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return list(_MODULES)
