"""A trainable with what `with_parameters` and `with_resources` have added."""

from __future__ import annotations

import dataclasses
from typing import Any

from tune._driver.names import trainable_name
from tune.ray._configs import PlacementGroupFactory, ScalingConfig
from tune.ray._errors import refuse, refuse_given
from tune.ray._trainable import Trainable

_registered: dict[str, Any] = {}


@dataclasses.dataclass
class Wrapped:
    #: A function, or a subclass of Trainable.
    inner: Any
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: The config's "resources_per_trial".
    resources: dict[str, float] | None = None

    def __post_init__(self) -> None:
        self.__name__ = trainable_name(self.inner)

    @property
    def is_class(self) -> bool:
        return isinstance(self.inner, type)

    def __call__(self, config: dict[str, Any], **more: Any) -> Any:
        """Runs the function, or makes an object of the class."""
        if not self.is_class:
            return self.inner(config, **self.parameters, **more)
        trainable = self.inner.__new__(self.inner)
        if self.parameters:
            trainable.setup = lambda own: self.inner.setup(trainable, own, **self.parameters)
        trainable.__init__(config)
        vars(trainable).pop("setup", None)
        return trainable


def wrapped(trainable: Any) -> Wrapped:
    if isinstance(trainable, str):
        if trainable not in _registered:
            refuse(
                f'the trainable "{trainable}"',
                "RLlib is out of scope. Register your own with register_trainable.",
            )
        trainable = _registered[trainable]
    if isinstance(trainable, Wrapped):
        return trainable
    if isinstance(trainable, type) and not issubclass(trainable, Trainable):
        refuse(f"the class {trainable.__name__}", "Derive it from tune.Trainable.")
    if not callable(trainable):
        raise TypeError(f"a trainable is a function or a class, not a {type(trainable).__name__}.")
    return Wrapped(trainable)


def register_trainable(name: str, trainable: Any, warn: bool = True) -> None:
    _registered[name] = trainable


def with_parameters(trainable: Any, **kwargs: Any) -> Wrapped:
    before = wrapped(trainable)
    return dataclasses.replace(before, parameters={**before.parameters, **kwargs})


def with_resources(trainable: Any, resources: Any) -> Wrapped:
    return dataclasses.replace(wrapped(trainable), resources=native_resources(resources))


def native_resources(resources: Any) -> dict[str, float]:
    if isinstance(resources, ScalingConfig):
        refuse_given("ScalingConfig", accelerator_type=resources.accelerator_type)
        usual = {"CPU": 0, "GPU": 1} if resources.use_gpu else {"CPU": 1}
        return {
            **native_resources({**usual, **(resources.resources_per_worker or {})}),
            "workers": resources.num_workers,
        }
    if isinstance(resources, PlacementGroupFactory):
        bundles = [each for each in resources.bundles if any(each.values())]
        if len(bundles) != 1:
            refuse("several bundles, which are for Ray Core's tasks", "Give the trial one bundle.")
        resources = bundles[0]
    if not isinstance(resources, dict):
        refuse("resources that differ between trials", 'Give a dict, such as {"cpu": 2, "gpu": 1}.')
    amounts = {name.lower(): amount for name, amount in resources.items()}
    asked = {name: amounts.pop(name, None) or 0 for name in ("cpu", "gpu")}
    refuse_given(
        "with_resources", "Ask for cpu and gpu only.", **{k: v or None for k, v in amounts.items()}
    )
    return asked if any(asked.values()) else {"cpu": 1}
