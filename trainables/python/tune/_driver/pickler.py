"""cloudpickle, with what a tuner needs besides. _worker/unpickler.py reads what it writes."""

from __future__ import annotations

import functools
import io
import linecache
import marshal
import pickle
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO

import cloudpickle

from tune._driver.arrays import Arrays, reduce_array
from tune._driver.fingerprint import FEWEST_ROWS, Fingerprint
from tune._driver.module_variables import ModuleVariables, Step
from tune._driver.names import steady_repr
from tune._driver.project import CACHED_FUNCTION, SCALARS, Project, is_installed

# Each process has its own. With a copy, `from random import random` would ignore the trial's seed.
_PROCESS_STATE = [
    ("random", "_inst"),
    ("numpy.random.mtrand", "_rand"),
    ("torch", "default_generator"),
    ("os", "environ"),
    ("sys", "stdout"),
    ("sys", "stderr"),
    ("sys", "argv"),
    ("sys", "path"),
]


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: BinaryIO, project: Project, state: ModuleVariables) -> None:
        super().__init__(file, protocol=5, buffer_callback=self._set_aside)
        self.fingerprint = Fingerprint()
        self.arrays = Arrays()
        #: The regions of pickle's own out-of-band buffers.
        self.buffers: list[int] = []
        #: The lines of each file or cell that has code in the pickle.
        self.sources: dict[str, list[str]] = {}
        self.project = project
        self._main = sys.modules["__main__"]
        self._state = state
        self._steps: list[Step] = []
        self._variables = {
            id(value): name
            for module in (*project.modules.values(), self._main)
            for name, value in vars(module).items()
            if not (name.startswith("_") or isinstance(value, (ModuleType, FunctionType, type)))
        }
        self._fixed_ids = self._find_fixed_ids()
        # The number of each object that has a persistent id. Holding it keeps its address unique.
        self._numbered: dict[int, tuple[int, object]] = {}
        # Bytes of our own making, whose content the fingerprint already has.
        self._counted: bytes | None = None

    def dump_with_steps(self, value: object) -> None:
        """Writes the value, then each Step that it needs, and at last None.

        A module's variable that cannot be pickled stays as the worker's import makes it.
        """
        self.dump(value)
        while steps := self._steps + self._state.take_steps():
            self._steps = []
            for step in steps:
                if step.target is self._main or self.can_pickle(step.arguments):
                    self.dump(tuple(step))
        self.dump(None)

    def can_pickle(self, value: object) -> bool:
        try:
            Pickler(io.BytesIO(), self.project, self._state).dump(value)
        except Exception:
            return False
        return True

    def persistent_id(self, value: object) -> tuple[object, ...] | None:
        """pickle calls this for every object."""
        if type(value) in SCALARS:
            self.fingerprint.values.append(value)
        elif type(value) is bytes:
            if value is not self._counted:
                self.fingerprint.add_bytes(value)
        elif id(value) in self._numbered:
            return self._numbered[id(value)][:1]
        elif description := self._describe(value):
            self._numbered[id(value)] = (number := len(self._numbered), value)
            return number, *description
        return None

    def reducer_override(self, value: Any) -> Any:
        self.project.note(value)
        if isinstance(value, (FunctionType, type, CACHED_FUNCTION)):
            name = getattr(value, "__qualname__", "")
            is_in_main = value.__module__ == "__main__"
            if is_in_main and name.isidentifier():
                # There pickle looks for the class of a model that the trainable saves.
                self._steps.append(Step("assign", self._main, (name, value)))
            if isinstance(value, CACHED_FUNCTION) and (is_in_main or "<locals>" in name):
                # It would be pickled by a name that workers do not have.
                arguments = value.__wrapped__, value.cache_parameters()
                return lambda inner, options: functools.lru_cache(**options)(inner), arguments
        return reduce_array(value) or super().reducer_override(value)

    def _find_fixed_ids(self) -> dict[int, tuple[object, ...]]:
        """The persistent ids of the objects that a worker has already."""
        fixed: dict[int, tuple[object, ...]] = {
            id(getattr(sys.modules[module], name)): ("attribute", module, name)
            for module, name in _PROCESS_STATE
            if hasattr(sys.modules.get(module), name)
        }
        # cloudpickle would give a function new globals at each load. One from `trial.cached` would
        # then go on reading those of its first trial.
        about_main = {
            key: value
            for key, value in vars(self._main).items()
            if key in ("__name__", "__package__", "__file__")
        }
        self.globals_ref[id(vars(self._main))] = about_main
        fixed[id(about_main)] = ("globals", list(about_main.items()))
        for name, module in self.project.modules.items():
            self.globals_ref[id(vars(module))] = stand_in = {"__name__": name}
            fixed[id(stand_in)] = ("attribute", name, "__dict__")
        return fixed

    def _describe(self, value: Any) -> tuple[object, ...] | None:
        if id(value) in self._fixed_ids:
            return self._fixed_ids[id(value)]
        if isinstance(value, CodeType):
            return self._describe_code(value)
        self.arrays.variable = variable = self._variables.get(id(value), self.arrays.variable)
        kind = type(value)
        if home := self._state.shared_home(value):
            if step := self._state.refill_step(value):
                self._steps.append(step)
                self._variables.update((id(each), home[1]) for each in step.arguments if each)
            return "shared", *home, kind
        is_long_list = kind is list and len(value) >= FEWEST_ROWS
        if (is_long_list or kind in (set, frozenset)) and set(map(type, value)) <= SCALARS:
            # In one piece, which is quicker. A set is sorted, since its order is the process's.
            items = value if is_long_list else sorted(value, key=repr)
            if is_long_list:
                self.fingerprint.add_list(len(items), repr(items), variable)
            else:
                self.fingerprint.values += items
            self._counted = pickle.dumps(items)
            return "collection", kind, self._counted
        if is_long_list and not isinstance(value[0], (ModuleType, FunctionType, type)):
            # Rows, such as (text, label). Another split or order shows in the first few.
            self.fingerprint.add_list(len(value), steady_repr(value[:FEWEST_ROWS]), variable)
        return self.arrays.describe(value)

    def _describe_code(self, code: CodeType) -> tuple[object, ...]:
        self.arrays.variable = None
        self.fingerprint.add_code(code)
        if not is_installed(code.co_filename):
            self.project.note_code(code)
            self.sources[code.co_filename] = linecache.getlines(code.co_filename)
        self._counted = marshal.dumps(code)
        return "code", self._counted

    def _set_aside(self, buffer: pickle.PickleBuffer) -> bool:
        """Returns whether it stays in the pickle."""
        if len(buffer.raw()) == 0:
            return True
        self.buffers.append(self.arrays.add_buffer(buffer.raw()))
        return False


def new_pickler(file: BinaryIO | None = None) -> Pickler:
    """With no file, what it writes is thrown away."""
    project = Project()
    return Pickler(file or io.BytesIO(), project, ModuleVariables(project))
