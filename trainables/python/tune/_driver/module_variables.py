"""Gives the project's modules, in a worker, the values that their variables have in the driver.

A worker imports them from disk. Left at that, a helper's random split, or a config object that the
script has changed, would exist twice: once in the pickle, and once as the import made it.

A mutable object, such as a config, is *shared*: the pickle refers to the one that the worker's
import made, and refills it. So every alias, closure and cache that holds it stays right. Any other
variable is assigned. _worker/unpickler.py performs these steps.
"""

from __future__ import annotations

import abc
import functools
import inspect
import io
import sys
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tune._driver.project import CACHED_FUNCTION, SCALARS, Project

_HEAP_TYPE = 1 << 9


class Step(NamedTuple):
    #: "assign", "refill" or "set_defaults".
    action: str
    target: object
    arguments: tuple[object, ...]
    #: Otherwise it comes before each trial.
    is_once: bool = False


def _can_refill(value: object) -> bool:
    """Whether its items and attributes are all of its state."""
    kind = type(value)
    if kind in (dict, list, set, SimpleNamespace):
        return True
    bases = [base for base in kind.__mro__ if base not in (object, dict)]
    special = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"}
    return kind.__dictoffset__ != 0 and all(
        base.__flags__ & _HEAP_TYPE
        and not (special & vars(base).keys() or vars(base).get("__slots__"))
        for base in bases
    )


def _is_filled_once(value: Any) -> bool:
    """A flag, a cache or a registry. What fills it, such as an import, will not happen again."""
    if type(value) in (dict, list, set):
        items = value.values() if type(value) is dict else value
        is_registry = all(isinstance(each, (type, FunctionType)) for each in items)
        return is_registry and (type(value) is dict or len(value) > 0)
    return value is None or isinstance(value, bool)


def _is_made_singleton(value: Any) -> bool:
    """A cached function with no parameters, such as `get_settings`, that has been called."""
    if type(value) is not CACHED_FUNCTION or value.cache_info().currsize != 1:
        return False
    return not inspect.signature(value).parameters


class ModuleVariables:
    def __init__(self, project: Project) -> None:
        self._project = project
        # By id, the first module and name of each variable that is no scalar.
        self._homes: dict[int, tuple[str, str]] = {}
        for module_name, module in project.modules.items():
            for name, value in vars(module).items():
                if not (name.startswith("__") or type(value) in SCALARS):
                    self._homes.setdefault(id(value), (module_name, name))
                if _is_made_singleton(value):
                    self._homes.setdefault(id(value()), (module_name, f"{name}()"))
        self._done: set[tuple[int, str]] = set()

    def shared_home(self, value: object) -> tuple[str, str] | None:
        """The module and name under which a worker has this object, if it is shared."""
        is_shared = id(value) in self._homes and (type(value) is object or _can_refill(value))
        return self._homes[id(value)] if is_shared else None

    def refill_step(self, value: Any) -> Step | None:
        """For a shared object. None if it has nothing of the project's to refill."""
        if type(value) is object or self._belongs_to_library(value):
            return None
        attributes = getattr(value, "__dict__", value)
        kinds: list[Any] = [kind for kind in (dict, list, set) if isinstance(value, kind)]
        items = kinds[0].copy(value) if kinds else None
        contents = items, None if attributes is value else dict(attributes)
        return Step("refill", value, contents, _is_filled_once(value))

    def take_steps(self) -> list[Step]:
        """Those for what has been reached since the last call. Pickling them may reach more."""
        steps = []
        for owner in list(self._project.reached.values()):
            for name, step in self._steps_for(owner).items():
                if (id(owner), name) not in self._done:
                    self._done.add((id(owner), name))
                    steps.append(step)
        return steps

    def _steps_for(self, owner: Any) -> dict[str, Step]:
        if isinstance(owner, FunctionType):
            # As in `def evaluate(model, rows=valid_rows)`.
            defaults = [*enumerate(owner.__defaults__ or ()), *(owner.__kwdefaults__ or {}).items()]
            own = {
                key: each
                for key, each in defaults
                if id(each) in self._homes and self._is_sent("", each)
            }
            return {"": Step("set_defaults", owner, (own,))} if own else {}
        # An enum, or a class of some framework's, guards its attributes.
        if type(owner) not in (ModuleType, type, abc.ABCMeta):
            return {}
        return {
            name: Step("assign", owner, (name, value), _is_filled_once(value))
            for name, value in vars(owner).items()
            if name in self._project.names
            and self._is_sent(name, value)
            and not _is_member(owner, name, value)
        }

    def _is_sent(self, name: str, value: object) -> bool:
        # A private flag, such as `_is_set_up`, tells of something that happened in this process.
        if name.startswith("__") or (name.startswith("_") and isinstance(value, bool)):
            return False
        return not (isinstance(value, io.IOBase) or self._belongs_to_library(value))

    def _belongs_to_library(self, value: object) -> bool:
        """Such as matplotlib's rcParams, which a copy would cut off from matplotlib."""
        if type(value) in {*SCALARS, tuple} or isinstance(value, (ModuleType, type, FunctionType)):
            return False
        return id(value) in self._of_libraries

    @functools.cached_property
    def _of_libraries(self) -> set[int]:
        others = sys.modules.keys() - {
            *self._project.modules,
            "__main__",
            "__mp_main__",
            "builtins",
        }
        modules = filter(lambda each: type(each) is ModuleType, map(sys.modules.get, others))
        return {id(value) for module in modules for value in list(vars(module).values())}


def _is_member(owner: object, name: str, value: object) -> bool:
    """Whether it is a method or a property that the class's own code defines."""
    if not isinstance(owner, type) or not hasattr(type(value), "__get__"):
        return False
    return (
        not isinstance(value, FunctionType) or value.__qualname__ == f"{owner.__qualname__}.{name}"
    )
