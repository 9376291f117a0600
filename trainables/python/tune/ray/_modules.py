"""Makes Ray's modules from the table in _names.py, under both `tune.ray` and `ray`."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from tune.ray._names import MODULES, advice_for

_PACKAGE = "tune.ray"
_EXAMPLES = "ray.tune.examples"
_FOR_CHILDREN = os.path.join(os.path.dirname(__file__), "_for_children")


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    if "ray" not in sys.modules:
        sys.modules["ray"] = sys.modules[_PACKAGE]
        sys.path.insert(1, _FOR_CHILDREN)


def attribute_getter(module: str) -> Callable[[str], Any]:
    """Each name is imported at its first use, so that Lightning loads only for those who use it."""
    in_ray = module.removeprefix("tune.")

    def get(name: str) -> Any:
        names = MODULES[in_ray]
        if name == "__all__":
            return [each for each in names if not each.startswith("_")]
        if name in names:
            home, _, own = names[name].partition(":")
            try:
                return getattr(importlib.import_module(f"{_PACKAGE}.{home}"), own or name)
            except AttributeError as error:  # which would pass for a name that is not there
                raise ImportError(f"cannot load {in_ray}.{name}: {error}") from error
        if f"{in_ray}.{name}" in MODULES:
            return importlib.import_module(f"{module}.{name}")
        raise AttributeError(advice_for(f"{in_ray}.{name}"))

    return get


class _Finder(Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        is_alias = name.startswith("ray.") and sys.modules.get("ray") is sys.modules[_PACKAGE]
        if not is_alias and not name.startswith(f"{_PACKAGE}."):
            return None
        in_ray = name.removeprefix("tune.")
        if in_ray in MODULES:
            return ModuleSpec(name, self, is_package=True)
        if in_ray == _EXAMPLES and (folder := _examples_folder()):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [folder]
            return spec
        if name.startswith((f"{_PACKAGE}._", f"{_EXAMPLES}.")):
            return None
        # With no name of its own, this is not swallowed by `from ray.tune import Missing`.
        raise ModuleNotFoundError(advice_for(in_ray))

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name.startswith("ray."):
            sys.modules[name] = importlib.import_module(f"tune.{name}")
        else:
            vars(module)["__getattr__"] = attribute_getter(name)


def _examples_folder() -> str | None:
    """Ray's own examples import each other. They are read from its files, with no import of it."""
    ending = os.path.join(*_EXAMPLES.split("."))
    ray = PathFinder.find_spec("ray", [each for each in sys.path if each != _FOR_CHILDREN])
    installed = [
        os.path.join(os.path.dirname(each), ending)
        for each in (ray and ray.submodule_search_locations) or ()
    ]
    return next(
        (each for each in (*sys.path, *installed) if each.endswith(ending) and os.path.isdir(each)),
        None,
    )
