"""What a process keeps from trial to trial."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from tune._state import optim
from tune._worker.channel import Channel
from tune._worker.generators import Generators
from tune._worker.imports import Imports
from tune._worker.memory import Memory
from tune._worker.process_group import ProcessGroup
from tune._worker.reuse.clean_worker import CleanWorker
from tune._worker.term import DeferredTerm

if TYPE_CHECKING:
    from tune._worker.reuse.cache import Cache


def _hooks() -> Any:
    return importlib.import_module("tune._state.optim.hooks")


class Worker:
    def __init__(self) -> None:
        self.channel = Channel()
        imports = Imports()
        self.generators = Generators(imports)
        self.memory = Memory()
        self.term = DeferredTerm()
        self.process_group = ProcessGroup(imports)
        self.clean = CleanWorker(imports, self.generators)
        self.pid = os.getpid()
        self._cache: Cache | None = None
        self._is_sound = True
        imports.after("torch.optim", lambda library: _hooks().install(library))
        imports.after("torch.utils.data.dataloader", lambda data: _hooks().install_in_loaders(data))

    def cache(self) -> Cache:
        if self._cache is None:
            from tune._worker.reuse.cache import Cache

            self._cache = Cache(self.generators, self.memory, self.clean)
        return self._cache

    def end_attempt(self, has_failed: bool, keeps_object: bool) -> bool:
        """Returns whether the worker is as good as a new one."""
        if self._cache is not None:
            self._cache.end_attempt()
        if keeps_object:
            self.clean.put_back_folder()
        else:
            self._put_back(has_failed)
        return self._is_sound

    def clean_up_after_object(self) -> None:
        """For when a class trainable's kept object is given up, at the start of the next trial."""
        self.term.end()
        self._put_back(has_failed=False)
        self.term.begin()

    def _put_back(self, has_failed: bool) -> None:
        if (what := self.clean.put_back(has_failed)) is not None:
            os.write(2, f"tune: this worker is replaced, since {what} cannot be reset.\n".encode())
            self._is_sound = False
        optim.histories.clear()
