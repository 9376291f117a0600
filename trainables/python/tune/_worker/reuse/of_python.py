"""What trials share in the interpreter and in the standard library."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from typing import Any

from tune._worker.reuse.shared import Shared, always, attribute, contents, options

# Not SIGCHLD, whose handler torch's DataLoader sets only once in a process.
_SIGNALS = list(map(int, (signal.SIGALRM, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)))
_PLAIN_LOGGER = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}


def live_children() -> set[Any]:
    """The processes that `multiprocessing` has started, if it is imported."""
    return set(getattr(sys.modules.get("multiprocessing"), "active_children", list)())


def _put_environment(_: Any, saved: dict[bytes, bytes]) -> None:
    for name in os.environb.keys() - saved.keys():
        del os.environb[name]
    os.environb.update(saved)


def _put_filters(warnings: Any, saved: list[Any]) -> None:
    warnings.resetwarnings()  # also forgets which warnings were shown
    warnings.filters[:] = saved


def _loggers(logging: Any) -> dict[str, Any]:
    found = {"": logging.root, **logging.root.manager.loggerDict}
    return {name: each for name, each in found.items() if isinstance(each, logging.Logger)}


def _get_loggers(logging: Any) -> dict[str, Any]:
    """Leaves out those that are as new, since a logger cannot be deleted."""
    found = {}
    for name, logger in _loggers(logging).items():
        state = {key: getattr(logger, key) for key in _PLAIN_LOGGER}
        if state != _PLAIN_LOGGER:
            found[name] = {**state, "handlers": logger.handlers[:], "filters": logger.filters[:]}
    return found


def _put_loggers(logging: Any, saved: dict[str, Any]) -> None:
    for name, logger in _loggers(logging).items():
        state = {**_PLAIN_LOGGER, **saved.get(name, {})}
        for handler in set(logger.handlers).difference(state["handlers"]):
            if isinstance(handler, logging.FileHandler):
                handler.close()
        logger.handlers[:], logger.filters[:] = state["handlers"], state["filters"]
        logger.propagate, logger.disabled = state["propagate"], state["disabled"]
        if logger.level != state["level"]:
            logger.setLevel(state["level"])


def _reset_peak_memory(_: Any) -> None:
    with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def _get_streams(sys: Any) -> dict[str, Any]:
    return {"stdout": sys.stdout, "stderr": sys.stderr, "stdin": sys.stdin}


def _put_stream(sys: Any, name: str, saved: Any) -> None:
    replaced = getattr(sys, name)
    with contextlib.suppress(Exception):
        replaced.flush()
    setattr(sys, name, saved)


TABLE: dict[str, list[Shared]] = {
    "logging": [
        Shared("the loggers", _get_loggers, _put_loggers),
        Shared(
            "logging.disable",
            lambda logging: logging.root.manager.disable,
            lambda logging, level: logging.disable(level),
        ),
        Shared(
            "logging.captureWarnings",
            lambda logging: logging._warnings_showwarning is not None,
            lambda logging, is_on: logging.captureWarnings(is_on),
        ),
    ],
    "multiprocessing": [
        Shared(
            "the start method",
            lambda module: module.get_start_method(allow_none=True),
            lambda module, method: module.set_start_method(method, force=True),
        )
    ],
    "decimal": [
        options(
            "the decimal context",
            lambda module: {key: getattr(module.getcontext(), key) for key in ("prec", "rounding")},
            lambda module, key, value: setattr(module.getcontext(), key, value),
        )
    ],
    "tempfile": [attribute("tempdir")],
    "resource": [always("the peak of memory", _reset_peak_memory)],
    "tracemalloc": [
        Shared(
            "tracemalloc",
            lambda module: module.is_tracing(),
            lambda module, is_on: module.start() if is_on else module.stop(),
        ),
        always("the peak of traced memory", lambda module: module.reset_peak()),
    ],
    "gc": [
        Shared("gc", lambda gc: gc.isenabled(), lambda gc, on: gc.enable() if on else gc.disable())
    ],
    "warnings": [
        Shared("the warning filters", lambda warnings: warnings.filters[:], _put_filters),
        attribute("showwarning"),
    ],
    # The C module gives plain numbers, and takes a tenth of the time.
    "_signal": [
        always("the alarm", lambda module: module.alarm(0)),
        options(
            "the signal handlers",
            lambda module: dict(zip(_SIGNALS, map(module.getsignal, _SIGNALS))),
            lambda module, number, handler: module.signal(number, handler),
        ),
    ],
    "sys": [
        options("the standard streams", _get_streams, _put_stream),
        contents("path"),
        contents("argv"),
        Shared(
            "the recursion limit",
            lambda sys: sys.getrecursionlimit(),
            lambda sys, limit: sys.setrecursionlimit(limit),
        ),
    ],
    # Copying os.environ itself would decode every variable.
    "os": [Shared("the environment", lambda os: os.environ._data.copy(), _put_environment)],
}
