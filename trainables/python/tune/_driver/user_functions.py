"""The driver's answers to the engine. driver_calls.cpp is the other side."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tune._driver.callbacks import Callback, LiveTrial
from tune._driver.error import Error
from tune._driver.sampling import Sampler
from tune._shared.metrics import with_floats
from tune._shared.objects import Objects

Message = dict[str, Any]


class Hooks:
    """Making one takes the user's functions out of `settings`, which are the arguments of
    `tune.run`, and notes there which of them the engine has to call."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._sampler = Sampler(settings)
        self._stopper = settings.pop("stop") if callable(settings.get("stop")) else None
        if isinstance(self._stopper, type):
            raise Error(f"stop: give an instance of {self._stopper.__name__}, not the class.")
        callbacks = settings.pop("callbacks", ())
        self._callbacks: list[Callback] = (
            list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
        )
        for each in self._callbacks:
            if not isinstance(each, Callback):
                raise Error(f"callbacks: expected instances of tune.Callback, not {each!r:.80}.")
        uses = {
            "configs": self._sampler.is_needed,
            "results": self._stopper is not None or bool(self._callbacks),
            "events": bool(self._callbacks),
        }
        self.is_needed = any(uses.values())
        if self.is_needed:
            settings["driver"] = uses
        #: The first exception of the user's code. The run then stops, and calls no more of it.
        self.error: BaseException | None = None
        self._trials: dict[int, LiveTrial] = {}
        self._ended: set[int] = set()
        # Each trial's furthest iteration, and whether it was to end there.
        self._judged: dict[int, tuple[int, bool]] = {}

    def begin(self, folder: Path, objects: Objects) -> None:
        self._folder, self._objects = folder, objects

    def poll(self) -> Message:
        """What the driver says unasked, if anything."""
        stops_all = getattr(self._stopper, "stop_all", None)
        return {"stop_all": True} if stops_all is not None and stops_all() else {}

    def take(self, message: Message) -> Message:
        """Returns the answer, which only a question needs."""
        if message["type"] == "config":
            draft, donors = message["config"], message["donor_config"]
            return {"config": self._sampler.complete(draft, donors, self._objects)}
        id = message["trial"]
        trial = self._trials.setdefault(id, LiveTrial(id, self._folder / "trials" / f"{id:05}"))
        trial.config = self._objects.restore(message["config"])
        if message["type"] == "result":
            return self._take_result(trial, message)
        if event := self._take_event(trial, message):
            for callback in self._callbacks:
                getattr(callback, event)(trial)
        return {}

    def _take_result(self, trial: LiveTrial, message: Message) -> Message:
        counts = {key: message[key] for key in ("training_iteration", "time_total_s")}
        result = {**with_floats(message["metrics"]), **counts, "config": trial.config}
        trial.last_result = result
        iteration = message["training_iteration"]
        furthest, stops = self._judged.get(trial.id, (0, False))
        # A retry repeats results, and would mislead a stopper that counts them.
        if iteration > furthest:
            stops = self._stopper is not None and bool(self._stopper(trial.id, dict(result)))
            self._judged[trial.id] = iteration, stops
            for callback in self._callbacks:
                callback.on_trial_result(trial, dict(result))
        return {"stop": stops and iteration >= furthest, **self.poll()}

    def _take_event(self, trial: LiveTrial, message: Message) -> str | None:
        """Returns the name of the callbacks' method."""
        if message["type"] == "started":
            self._ended.discard(trial.id)
            trial.is_restored = message["restores"]
            return "on_trial_start"
        if message["type"] == "saved":
            trial.checkpoint = trial.dir / f"checkpoint_{message['checkpoint']:06}"
            return "on_trial_save"
        if message["type"] == "failed":
            trial.error = message["error"]
            return "on_trial_error" if message["is_final"] else "on_trial_retry"
        # An end is told again with an error in the code after the loop.
        is_new = trial.id not in self._ended
        self._ended.add(trial.id)
        return "on_trial_complete" if is_new else None
