"""The worker's loop: finds the trainable, and runs trials until tune has no more."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from tune._worker.attempt import Attempt
from tune._worker.channel import PROTOCOL, encode
from tune._worker.errors import describe
from tune._worker.pickled import NotLoadableError
from tune._worker.process import Worker
from tune._worker.reuse.of_python import live_children
from tune._worker.runners import PickledRunner, Runner, runner_for
from tune._worker.stacked.lane_worker import LaneWorker
from tune._worker.stacked.runner import StackedRunner
from tune._worker.start import Start

#: While this is set, a call of `tune.run` would start workers without end.
is_importing = False


def _import(source: str) -> ModuleType:
    """A file finds its neighbours as it would if it were run; a module, the working directory."""
    sys.argv[:] = [source]
    if not source.endswith(".py") and "/" not in source:
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(source)
    file = Path(source).resolve()
    sys.path.insert(0, str(file.parent))
    name = file.stem.replace(".", "_")
    if name in sys.modules:
        name += "_trainable"
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _find(source: str, name: str) -> Runner:
    module = _import(source)
    if callable(found := getattr(module, name, None)):
        return runner_for(found)
    own = [
        f'"{key}"'
        for key, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    ]
    raise NotLoadableError(
        f'{source} has no function or class "{name}". It has {", ".join(own) or "none"}.'
    )


@contextlib.contextmanager
def _keeping_own_gpus() -> Iterator[None]:
    """Many scripts begin by choosing card 0, where all trials would then run."""
    name = "CUDA_VISIBLE_DEVICES"
    given = os.environ.get(name)
    yield
    if given is not None and os.environ.get(name) != given:
        print(f'tune: {name} is put back to "{given}", this trial\'s own.', file=sys.stderr)
        os.environ[name] = given


def _bound_exit() -> None:
    """Python would wait for ever for a thread or process that a trainable has left running."""
    if sum(not each.daemon for each in (*threading.enumerate(), *live_children())) > 1:
        timer = threading.Timer(2, os._exit, [0])
        timer.daemon = True
        timer.start()


def serve(arguments: list[str]) -> int:
    global is_importing
    faulthandler.enable()
    worker = Worker()
    is_pickled = arguments[0] == "--pickled"
    source, _, name = (arguments[1], "", "pickled") if is_pickled else arguments[0].rpartition(":")
    hello: dict[str, object] = {"type": "hello", "protocol": PROTOCOL, "trainables": [name]}
    try:
        worker.generators.seed(0)  # so that what the import draws is the same in every worker
        is_importing = True
        with _keeping_own_gpus():
            train = PickledRunner(Path(source)) if is_pickled else _find(source, name)
        is_importing = False
    except BaseException as error:
        cause = (
            str(error)
            if isinstance(error, NotLoadableError)
            else f"{sys.executable} cannot load {source}: {describe(error)}"
        )
        if isinstance(error, ModuleNotFoundError) and not is_pickled:
            cause += "\nTo run it under another Python, set trainable.interpreter."
        worker.channel.send(encode({**hello, "error": cause}))
        worker.channel.receive()
        return 1
    lanes = None
    if isinstance(train, (StackedRunner, PickledRunner)) and train.shared is not None:
        hello["stacks"], lanes = {name: train.shared}, LaneWorker(worker, train.stacking)
    worker.channel.send(encode(hello))

    worker.clean.begin()
    while (order := worker.channel.receive()) is not None:
        if lanes is not None and (order["type"] != "start" or order.get("lane")):
            lanes.handle_order(order)
        elif order["type"] == "start" and not Attempt(worker, Start.from_order(order)).run(train):
            break
    train.close()
    _bound_exit()
    return 0
