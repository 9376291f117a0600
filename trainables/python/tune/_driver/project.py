"""The user's own modules, and which parts of them a trainable can reach."""

from __future__ import annotations

import dis
import functools
import glob
import os
import site
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tune._shared.functions import closure_of

SCALARS = {bool, int, float, str, type(None)}
CACHED_FUNCTION = type(functools.cache(len))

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


def _imports_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _imports_in(instruction.argval)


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
        and (
            file := vars(module).get("__file__")
            or next(iter(vars(module).get("__path__", ())), None)
        )
        and not (is_installed(file) or file.startswith(libraries))
    }


class Project:
    """Follows the pickled code into the project, by name."""

    def __init__(self) -> None:
        self.modules = _own_modules()
        #: Every global and attribute that the reached code mentions.
        self.names: set[str] = set()
        #: By id: the modules, classes and functions that have been reached.
        self.reached: dict[int, Any] = {}

    def note_code(self, code: CodeType) -> None:
        self.names.update(names_in(code))
        for imported in _imports_in(code) if self.modules else ():
            for name, module in self.modules.items():
                if f".{name}".endswith(f".{imported}"):  # the import may be relative
                    self.note(module)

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
        if home not in self.modules or id(value) in self.reached:
            return
        self.reached[id(value)] = value
        self.note(self.modules[home])
        if isinstance(value, type):
            for member in (type(value), *value.__bases__, *vars(value).values()):
                self.note(member)
        elif not isinstance(value, ModuleType):
            self.note(getattr(value, "__wrapped__", None))
        if isinstance(value, FunctionType):
            self.note_code(value.__code__)
            for _, captured in closure_of(value):
                self.note(captured)
