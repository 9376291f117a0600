"""Acts on a library when the trainable imports it, so that tune never has to import one."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType


class Imports:
    def __init__(self) -> None:
        #: If set, each import that the main thread makes, and no other module, runs inside this.
        self.around: Callable[[], AbstractContextManager[object]] | None = None
        self._actions: dict[str, list[Callable[[ModuleType], object]]] = {}
        self._importing: set[str] = set()
        sys.meta_path.insert(0, self)

    def after(self, name: str, action: Callable[[ModuleType], object]) -> None:
        """Calls `action` with the module once it is imported, or now if it already is."""
        self._actions.setdefault(name, []).append(action)
        if self.is_loaded(name):
            action(sys.modules[name])

    def is_loaded(self, name: str) -> bool:
        """False while a module that has an action is only half imported."""
        return bool(sys.modules.get(name)) and name not in self._importing

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self._importing or (name not in self._actions and self.around is None):
            return None
        with self._busy_with(name):
            spec = importlib.util.find_spec(name)
        if spec is None or spec.loader is None:
            return spec
        if name not in self._actions and not isinstance(spec.loader, SourceFileLoader):
            return spec
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            if module.__name__ != name:  # a loader may serve many modules
                execute(module)
                return
            with contextlib.ExitStack() as stack:
                with self._busy_with(name):
                    stack.enter_context(self._as_outermost())
                    execute(module)
                for action in self._actions.get(name, ()):
                    action(module)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec

    @contextlib.contextmanager
    def _as_outermost(self) -> Iterator[None]:
        around = self.around
        if around is None or threading.current_thread() is not threading.main_thread():
            yield
            return
        self.around = None
        try:
            with around():
                yield
        finally:
            self.around = around

    @contextlib.contextmanager
    def _busy_with(self, name: str) -> Iterator[None]:
        self._importing.add(name)
        try:
            yield
        finally:
            self._importing.discard(name)
