"""Ray's searchers, as the options of tune's. The libraries that they wrap are not needed."""

from __future__ import annotations

import numbers
from typing import Any

from tune.ray._errors import refuse, refuse_given
from tune.ray._space import uniform

_Points = Any


class Searcher:
    metric: str | list[str] | None = None
    mode: str | list[str] | None = None
    #: What takes its place, if that is another algorithm.
    stand_in: str | None = None
    #: A search space that was given here, and not as `param_space`.
    space: dict[str, Any] | None = None
    seed: int | None = None
    max_concurrent: int | None = None
    #: The config's "search".
    options: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            refuse(
                "a searcher of your own in Python", "Use one of Ray's, or see docs/schedulers.md."
            )

    @property
    def name(self) -> str:
        return type(self).__name__


class BasicVariantGenerator(Searcher):
    def __init__(
        self,
        points_to_evaluate: _Points = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: Any = None,
    ) -> None:
        if random_state is not None and not isinstance(random_state, numbers.Integral):
            random_state = 2**31 * random_state.random()  # a generator of NumPy's
        self.seed = None if random_state is None else int(random_state)
        self.max_concurrent = max_concurrent
        self.options = {
            "type": "random",
            "points_to_evaluate": points_to_evaluate,
            "constant_grid_search": constant_grid_search,
        }


class ConcurrencyLimiter(Searcher):
    def __init__(self, searcher: Searcher, max_concurrent: int, batch: bool = False) -> None:
        refuse_given("ConcurrencyLimiter", batch=batch or None)
        vars(self).update(vars(searcher), max_concurrent=max_concurrent)
        self.stand_in, self._name = searcher.stand_in, searcher.name

    @property
    def name(self) -> str:
        return self._name


class _Wrapper(Searcher):
    """Options of the wrapped library's own model go with that model."""

    stand_in = 'the searcher "auto"'

    def _take(
        self, space: Any, metric: Any, mode: Any, points: _Points, seed: int | None = None
    ) -> None:
        if space is not None and not isinstance(space, dict):
            refuse(
                f"{self.name} with a space that is no dict",
                "Give Ray Tune's domains as param_space.",
            )
        self.space, self.metric, self.mode, self.seed = space, metric, mode, seed
        self.options = {"type": "auto", "points_to_evaluate": points}


class OptunaSearch(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        sampler: Any = None,
        study_name: str | None = None,
        storage: Any = None,
        seed: int | None = None,
        evaluated_rewards: Any = None,
    ) -> None:
        constraints = getattr(sampler, "_constraints_func", None)
        refuse_given(
            self.name,
            storage=storage,
            evaluated_rewards=evaluated_rewards,
            constraints_func=constraints,
        )
        self._take(space, metric, mode, points_to_evaluate, seed)


class HyperOptSearch(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        n_initial_points: int | None = None,
        random_state_seed: int | None = None,
        gamma: float = 0.25,
    ) -> None:
        self._take(space, metric, mode, points_to_evaluate, random_state_seed)
        self.options["n_startup_trials"] = n_initial_points and max(n_initial_points, 2)


class BayesOptSearch(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        utility_kwargs: Any = None,
        random_state: int = 42,
        random_search_steps: int = 10,
        verbose: int = 0,
        patience: int = 5,
        skip_duplicate: bool = True,
        analysis: Any = None,
    ) -> None:
        refuse_given(self.name, analysis=analysis)
        ranges = space and {name: uniform(*bounds) for name, bounds in space.items()}
        self._take(ranges, metric, mode, points_to_evaluate, random_state)
        self.options["n_startup_trials"] = max(random_search_steps, 2)


class AxSearch(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        **others: Any,
    ) -> None:
        seed = others.pop("random_seed", None)
        refuse_given(self.name, 'For bounds on a metric, tune.run has "constraints".', **others)
        self._take(space, metric, mode, points_to_evaluate, seed)


class HEBOSearch(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        evaluated_rewards: Any = None,
        random_state_seed: int | None = None,
        max_concurrent: int = 8,
    ) -> None:
        refuse_given(self.name, evaluated_rewards=evaluated_rewards)
        self._take(space, metric, mode, points_to_evaluate, random_state_seed)
        self.max_concurrent = max_concurrent


class NevergradSearch(_Wrapper):
    def __init__(
        self,
        optimizer: Any = None,
        optimizer_kwargs: Any = None,
        space: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
    ) -> None:
        self._take(space, metric, mode, points_to_evaluate)


class TuneBOHB(_Wrapper):
    def __init__(
        self,
        space: Any = None,
        bohb_config: Any = None,
        metric: Any = None,
        mode: Any = None,
        points_to_evaluate: _Points = None,
        seed: int | None = None,
        max_concurrent: int = 0,
    ) -> None:
        self._take(space, metric, mode, points_to_evaluate, seed)
        self.max_concurrent = max_concurrent
