"""What trials share in other libraries. To cover one more, add its module here."""

from __future__ import annotations

import warnings
from typing import Any

from tune._worker.reuse.shared import Shared, always, contents, options


def _get_pandas_options(pandas: Any) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some are deprecated
        return {name: pandas.get_option(name) for name in pandas._config.config._registered_options}


def _get_rc_params(matplotlib: Any) -> dict[str, Any]:
    """Not the backend, which is chosen at the first plot."""
    return {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"}


def _close_figures(pyplot: Any, saved: list[int]) -> None:
    for number in set(pyplot.get_fignums()).difference(saved):
        pyplot.close(number)


def _put_sinks(loguru: Any, saved: dict[int, Any]) -> None:
    """A sink that the trial has removed is closed, so only a stream's can be added again."""
    core = loguru.logger._core
    for number in core.handlers.keys() - saved.keys():
        loguru.logger.remove(number)
    for number, handler in saved.items():
        if number not in core.handlers and type(handler._sink).__name__ == "StreamSink":
            handler._stopped = False
            core.handlers = {**core.handlers, number: handler}
            core.min_level = min(core.min_level, handler.levelno)


def _close_bars(tqdm: Any) -> None:
    for bar in list(tqdm.tqdm._instances):
        bar.close()


TABLE: dict[str, list[Shared]] = {
    "accelerate.state": [
        contents(f"{name}._shared_state")
        for name in ("AcceleratorState", "PartialState", "GradientState")
    ],
    "numpy": [
        Shared("np.seterr", lambda np: np.geterr(), lambda np, saved: np.seterr(**saved)),
        Shared(
            "np.set_printoptions",
            lambda np: np.get_printoptions(),
            lambda np, saved: np.set_printoptions(**saved),
        ),
    ],
    "pandas": [
        options("pandas' options", _get_pandas_options, lambda pd, key, to: pd.set_option(key, to))
    ],
    "sklearn": [
        options(
            "sklearn.set_config",
            lambda sklearn: sklearn.get_config(),
            lambda sklearn, key, value: sklearn.set_config(**{key: value}),
        )
    ],
    "xgboost": [
        options(
            "xgboost.set_config",
            lambda xgboost: xgboost.get_config(),
            lambda xgboost, key, value: xgboost.set_config(**{key: value}),
        )
    ],
    "matplotlib": [
        options(
            "matplotlib.rcParams",
            _get_rc_params,
            lambda matplotlib, key, value: dict.__setitem__(matplotlib.rcParams, key, value),
        )
    ],
    "matplotlib.pyplot": [
        Shared("the open figures", lambda plt: plt.get_fignums(), _close_figures)
    ],
    "loguru": [
        Shared("loguru's sinks", lambda loguru: dict(loguru.logger._core.handlers), _put_sinks)
    ],
    "hydra.core.global_hydra": [
        Shared(
            "Hydra's instance",
            lambda module: module.GlobalHydra.instance().hydra,
            lambda module, saved: setattr(module.GlobalHydra.instance(), "hydra", saved),
        )
    ],
    "tqdm.std": [always("the progress bars", _close_bars)],
}
