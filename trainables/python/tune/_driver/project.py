"""The user's own modules. Workers import their code from disk, but need the driver's variables.

Otherwise a helper's random split, or a config object that the script has changed, would exist
twice: once in the pickle, and once as the worker's import made it.
"""

from __future__ import annotations

import abc
import contextlib
import functools
import glob
import io
import os
import site
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

SCALARS = {bool, int, float, str, type(None)}
CACHED_FUNCTION = type(functools.cache(len))
#: The arguments of a `setattr` that a worker makes before each trial.
Assignment = tuple[object, str, object]

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        os.path.dirname(os.__file__),
        os.path.dirname(os.path.dirname(__file__)),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)


def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to this Python, its libraries or tune."""
    return os.path.join(path, "").startswith(_INSTALLED)


@functools.cache
def _holds_libraries(folder: str) -> bool:
    """As one on PYTHONPATH may, from `pip install --target` or a cluster's modules."""
    is_named_so = folder.endswith(("site-packages", "dist-packages"))
    return is_named_so or bool(glob.glob(f"{glob.escape(folder)}/*.dist-info"))


def names_in(code: CodeType) -> Iterator[str]:
    """The globals, attributes and modules that it mentions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _own_modules() -> dict[str, ModuleType]:
    libraries = tuple(
        f"{each}/" for each in map(os.path.abspath, sys.path) if _holds_libraries(each)
    )
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and not name.startswith(("__", "cloudpickle"))
        and vars(module).get("__name__") == name
        and (file := vars(module).get("__file__"))
        and not (is_installed(file) or file.startswith(libraries))
    }


class Project:
    """Follows the pickled code into the project, by name, to find the variables that it may use."""

    def __init__(self) -> None:
        self.modules = _own_modules()
        self._names: set[str] = set()
        # By id: the modules, classes and functions that have been reached.
        self._reached: dict[int, Any] = {}
        self._assigned: set[tuple[int, str]] = set()

    def note_code(self, code: CodeType) -> None:
        for name in names_in(code):
            self._names.add(name)
            self.note(self.modules.get(name))  # it may be imported inside the function

    def note(self, value: Any) -> None:
        """Takes anything, and ignores what is no module, class or function of the project's."""
        if isinstance(value, (staticmethod, classmethod)):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget
        elif isinstance(value, functools.cached_property):
            value = value.func
        if not isinstance(value, (ModuleType, type, FunctionType, CACHED_FUNCTION)):
            return
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if home not in self.modules or id(value) in self._reached:
            return
        self._reached[id(value)] = value
        self.note(self.modules[home])
        if isinstance(value, type):
            for member in (*value.__bases__, *vars(value).values()):
                self.note(member)
        elif not isinstance(value, ModuleType):
            self.note(getattr(value, "__wrapped__", None))
        if isinstance(value, FunctionType):
            self.note_code(value.__code__)
            for _, captured in closure_of(value):
                self.note(captured)

    def take_assignments(self) -> list[Assignment]:
        """Those found since the last call. Pickling their values may lead to more."""
        found: list[Assignment] = []
        for owner in list(self._reached.values()):
            for name, value in self._variables_of(owner):
                if (id(owner), name) not in self._assigned:
                    self._assigned.add((id(owner), name))
                    found.append((owner, name, value))
        return [each for each in found if not self._stays_the_workers(each[2])]

    def _variables_of(self, owner: Any) -> list[tuple[str, object]]:
        if isinstance(owner, FunctionType):
            # As in `def fit(cfg=cfg)`.
            defaults = (*(owner.__defaults__ or ()), *(owner.__kwdefaults__ or {}).values())
            names = (
                [] if set(map(type, defaults)) <= SCALARS else ["__defaults__", "__kwdefaults__"]
            )
            return [(name, getattr(owner, name)) for name in names]
        # An enum, or a class of some framework's, guards its attributes.
        if type(owner) not in (ModuleType, type, abc.ABCMeta):
            return []
        return [
            (name, value)
            for name, value in vars(owner).items()
            if name in self._names
            and not name.startswith("__")
            and not (isinstance(owner, type) and hasattr(type(value), "__get__"))
        ]

    def _stays_the_workers(self, value: object) -> bool:
        """An open file, or a library's own object such as matplotlib's rcParams."""
        if type(value) in {*SCALARS, tuple} or isinstance(value, (ModuleType, type, FunctionType)):
            return False
        return isinstance(value, io.IOBase) or id(value) in self._of_libraries

    @functools.cached_property
    def _of_libraries(self) -> set[int]:
        return {
            id(value)
            for name, module in list(sys.modules.items())
            if type(module) is ModuleType
            and name not in self.modules
            and not name.startswith("__")
            and name != "builtins"
            for value in list(vars(module).values())
        }


def closure_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # it is not yet assigned
            yield name, cell.cell_contents
