"""Acts on a library when the trainable imports it, so that tune never has to import one."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class Imports:
    def __init__(self) -> None:
        self._actions: dict[str, Callable[[ModuleType], object]] = {}
        self._importing: set[str] = set()
        sys.meta_path.insert(0, self)

    def after(self, name: str, action: Callable[[ModuleType], object]) -> None:
        """Calls `action` with the module once it is imported, or now if it already is."""
        self._actions[name] = action
        if self.is_loaded(name):
            action(sys.modules[name])

    def is_loaded(self, name: str) -> bool:
        """False while a module that has an action is only half imported."""
        return bool(sys.modules.get(name)) and name not in self._importing

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._actions or name in self._importing:
            return None
        with self._busy_with(name):
            spec = importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            if module.__name__ != name:  # a loader may serve many modules
                execute(module)
                return
            with self._busy_with(name):
                execute(module)
            self._actions[name](module)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec

    @contextlib.contextmanager
    def _busy_with(self, name: str) -> Iterator[None]:
        self._importing.add(name)
        try:
            yield
        finally:
            self._importing.discard(name)
