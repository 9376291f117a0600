"""Ray's schedulers, as the options of tune's. They decide nothing themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tune.ray._errors import refuse, refuse_given
from tune.ray._space import Domain, native_space

_Explore = Callable[[dict[str, Any]], dict[str, Any]]


class FIFOScheduler:
    metric: str | None = None
    mode: str | None = None
    #: What takes its place, if that is another algorithm.
    stand_in: str | None = None

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            refuse("a scheduler of your own in Python", "Use a Stopper, or see docs/schedulers.md.")

    def __init__(self) -> None:
        self.options: dict[str, Any] = {"type": "fifo"}

    def native(self, param_space: dict[str, Any]) -> dict[str, Any]:
        """The config's "scheduler"."""
        return {key: value for key, value in self.options.items() if value is not None}


class AsyncHyperBandScheduler(FIFOScheduler):
    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float | None = None,
        grace_period: float = 1,
        reduction_factor: float = 4,
        brackets: int = 1,
        stop_last_trials: bool = True,
    ) -> None:
        self.metric, self.mode = metric, mode
        self.has_default_max_t = max_t is None
        refuse_given("ASHAScheduler", stop_last_trials=None if stop_last_trials else False)
        self.options = {
            "type": "asha",
            "time_attr": time_attr,
            "max_t": 100 if max_t is None else max_t,
            "grace_period": grace_period,
            "reduction_factor": reduction_factor,
            "brackets": brackets,
        }


class HyperBandScheduler(AsyncHyperBandScheduler):
    stand_in = "ASHA"

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: float = 81,
        reduction_factor: float = 3,
        stop_last_trials: bool = True,
    ) -> None:
        super().__init__(time_attr, metric, mode, max_t, 1, reduction_factor)
        if not stop_last_trials:
            del self.options["max_t"]


class HyperBandForBOHB(HyperBandScheduler):
    pass


class MedianStoppingRule(FIFOScheduler):
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        grace_period: float = 60,
        min_samples_required: int = 3,
        min_time_slice: float = 0,
        hard_stop: bool = True,
    ) -> None:
        self.metric, self.mode = metric, mode
        refuse_given(
            "MedianStoppingRule",
            min_time_slice=min_time_slice or None,
            hard_stop=None if hard_stop else False,
        )
        self.options = {
            "type": "median",
            "time_attr": time_attr,
            "grace_period": grace_period,
            "min_samples_required": min_samples_required,
        }


class PopulationBasedTraining(FIFOScheduler):
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60,
        burn_in_period: float = 0,
        hyperparam_mutations: dict[str, Any] | None = None,
        quantile_fraction: float = 0.25,
        resample_probability: float = 0.25,
        perturbation_factors: Sequence[float] = (1.2, 0.8),
        custom_explore_fn: _Explore | None = None,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
    ) -> None:
        self.metric, self.mode = metric, mode
        self.options = {
            "type": "pbt",
            "time_attr": time_attr,
            "perturbation_interval": perturbation_interval,
            "burn_in_period": burn_in_period,
            "hyperparam_mutations": native_space(hyperparam_mutations),
            "quantile_fraction": quantile_fraction,
            "resample_probability": resample_probability,
            "perturbation_factors": list(perturbation_factors),
            "custom_explore_fn": custom_explore_fn,
            "synch": synch,
        }


class PB2(PopulationBasedTraining):
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60,
        hyperparam_bounds: dict[str, Any] | None = None,
        quantile_fraction: float = 0.25,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
        custom_explore_fn: _Explore | None = None,
    ) -> None:
        self.metric, self.mode = metric, mode
        self._bounds = hyperparam_bounds or {}
        self.options = {
            "type": "pb2",
            "time_attr": time_attr,
            "perturbation_interval": perturbation_interval,
            "quantile_fraction": quantile_fraction,
            "custom_explore_fn": custom_explore_fn,
            "synch": synch,
        }

    def native(self, param_space: dict[str, Any]) -> dict[str, Any]:
        return {
            **super().native(param_space),
            "hyperparam_bounds": _typed(self._bounds, param_space),
        }


def _typed(bounds: Any, own: Any) -> Any:
    """Ray gives a mutated value the type of the parameter's `own` first one. The engine would
    refuse to guess that for bounds such as [16, 256]."""
    if isinstance(bounds, dict):
        return {
            key: _typed(each, own.get(key) if isinstance(own, dict) else None)
            for key, each in bounds.items()
        }
    low, high = bounds
    if isinstance(own, Domain) or low != int(low) or high != int(high):
        return [low, high]
    return (
        {"randint": [int(low), int(high) + 1]} if isinstance(own, int) else {"uniform": [low, high]}
    )
