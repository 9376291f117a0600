"""Describes what a function closes over, so that two functions' inputs can be compared."""

from __future__ import annotations

import dis
import functools
import gc
import inspect
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Optional

from tune._shared.files import is_library_file
from tune._state.tensors import is_array, is_tensor
from tune._state.tracked_generator import TrackedGenerator
from tune._worker.reuse.in_place_changes import checksum, is_generator

#: Such as ("args", ".batch_size"). One that begins with GLOBAL is a module's variable.
VariablePath = tuple[str, ...]
#: Puts another object into a variable, an attribute or a dict.
Assign = Optional[Callable[[Any], object]]
#: The attributes and keys that follow a variable in an expression: `args.sizes["train"]`.
_Chain = tuple[tuple[str, Any], ...]

GLOBAL = "global "
_MOST_OBJECTS = 20_000
_VARIABLE_OPERATIONS = ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_FAST", "STORE_DEREF", "STORE_GLOBAL")
_SCALARS = (type(None), bool, int, float, complex)


@functools.lru_cache(maxsize=1024)
def _uses(code: CodeType) -> frozenset[tuple[str, _Chain]]:
    """Each variable that the code uses, with what it reads of it."""
    found = set()
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if not any(word in step.opname for word in _VARIABLE_OPERATIONS):
            continue
        *others, name = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        chain, rest = [], steps[index + 1 : index + 16]
        while len(rest) > 1 and step.opname not in ("STORE_DEREF", "STORE_GLOBAL"):
            if rest[0].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append((".", rest.pop(0).argval))
            elif rest[0].opname == "LOAD_CONST" and (
                rest[1].opname == "BINARY_SUBSCR" or rest[1].argrepr == "[]"
            ):
                chain.append(("[", rest[0].argval))
                del rest[:2]
            else:
                break
        mark = GLOBAL if "GLOBAL" in step.opname else ""
        found |= {(mark + name, tuple(chain)), *((other, ()) for other in others)}
    inner = (_uses(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(found.union(*inner))


def _is_own_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    is_script = module is None or kind.__module__ == "__main__"
    return is_script or not is_library_file(getattr(module, "__file__", None))


class Closure:
    """`is_special` picks objects, such as the config, that the caller watches for itself."""

    def __init__(self, root: object, is_special: Callable[[Any, Assign], bool]) -> None:
        self.values: dict[VariablePath, object] = {}
        self.generators: dict[VariablePath, TrackedGenerator] = {}
        #: False if there was too much to describe.
        self.is_complete = True
        self._is_special = is_special
        self._seen: dict[object, object] = {}
        self._pending: list[tuple[Any, VariablePath, Assign]] = [(root, (), None)]
        for count, arguments in enumerate(self._pending):
            if count == _MOST_OBJECTS:
                self.is_complete = False
                break
            self.values[arguments[1]] = self._describe(*arguments)
        self._seen.clear()
        self._pending.clear()

    def _describe(self, value: Any, path: VariablePath, assign: Assign) -> object:
        kind = type(value)
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, (str, bytes)):
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if self._is_special(value, assign):
            return None
        if isinstance(value, ModuleType) or kind.__module__ == "logging":
            return getattr(value, "__name__", None)
        if id(value) in self._seen:
            return "seen"
        self._seen[id(value)] = value
        if is_tensor(value) or is_array(value):
            return checksum(value)
        if is_generator(value):
            self.generators[path] = TrackedGenerator(value)
            return self.generators[path].state_text()
        if isinstance(value, MethodType):
            self._add_function(value.__func__, path, value.__self__)
        elif isinstance(value, FunctionType):
            self._add_function(value, path)
            return value.__code__.co_code, value.__code__.co_names, value.__code__.co_consts
        elif isinstance(value, type):
            if _is_own_class(value):
                own = {key: item for key, item in vars(value).items() if key[:2] != "__"}
                self._add_items({**own, "__init__": vars(value).get("__init__")}, path, None)
                self._pending.append((value.__bases__, (*path, ".__bases__"), None))
            return value.__module__, value.__qualname__
        elif isinstance(value, (set, frozenset)):
            return zlib.crc32(ascii(sorted(map(repr, value))).encode())
        elif isinstance(value, (list, tuple, dict)):
            return self._describe_container(value, path)
        elif isinstance(value, functools.partial):
            self._add_partial(value, path)
        else:
            self._add_object(value, path)
        # Text is all that shows of a dtype, a device, a date or a built-in function.
        has_text = not hasattr(value, "__dict__") and not gc.is_tracked(value)
        text = repr(value) if has_text or inspect.isbuiltin(value) else ""
        return kind.__qualname__, text.partition(" at 0x")[0]

    def _describe_container(self, value: Any, path: VariablePath) -> object:
        if len(value) > 100:
            try:
                return zlib.crc32(marshal.dumps(value, 2))
            except ValueError:  # it holds more than numbers and strings
                pass
        if len(value) > _MOST_OBJECTS:
            self.is_complete = False
        elif isinstance(value, dict):
            for key, item in dict.items(value):
                assign = functools.partial(dict.__setitem__, value, key)
                self._pending.append((item, (*path, f"[{key!r}]"), assign))
        else:
            self._pending += [(item, (*path, f"[{at}]"), None) for at, item in enumerate(value)]
        return len(value)

    def _add_items(self, items: Mapping[str, Any], path: VariablePath, owner: Any) -> None:
        for name, item in items.items():
            assign = owner and functools.partial(owner.__setitem__, name)
            self._pending.append((item, (*path, f".{name}"), assign))

    def _add_object(self, value: Any, path: VariablePath) -> None:
        attributes = getattr(value, "__dict__", None)
        attributes = attributes if isinstance(attributes, dict) else {}
        self._add_items(attributes, path, attributes)
        known = {id(attributes), *map(id, attributes.values())}
        hidden = [each for each in gc.get_referents(value) if id(each) not in known]
        self._pending += [(each, (*path, f"<{at}>"), None) for at, each in enumerate(hidden)]

    def _add_partial(self, partial: Any, path: VariablePath) -> None:
        def assign(index: int, item: Any) -> None:
            arguments = (*partial.args[:index], item, *partial.args[index + 1 :])
            partial.__setstate__((partial.func, arguments, partial.keywords, None))

        self._pending.append((partial.func, (*path, ".func"), None))
        self._add_items(partial.keywords, path, partial.keywords)
        for index, item in enumerate(partial.args):
            self._pending.append((item, (*path, f"[{index}]"), functools.partial(assign, index)))

    def _add_function(self, function: Any, path: VariablePath, bound_to: Any = None) -> None:
        code = getattr(function, "__code__", None)
        is_own = code is not None and not is_library_file(code.co_filename)
        if bound_to is not None:
            self._pending.append((function, (*path, ".__func__"), None))
            if not (is_own and code is not None and code.co_argcount):
                self._pending.append((bound_to, (*path, ".__self__"), None))
            elif (key := (code, id(bound_to))) not in self._seen:
                self._seen[key] = bound_to
                for name, chain in sorted(_uses(code), key=repr):
                    if name == code.co_varnames[0]:
                        self._follow(bound_to, chain, (*path, name), None)
            return
        assert code is not None
        self._pending.append((function.__defaults__, (*path, "(defaults)"), None))
        self._pending.append((function.__kwdefaults__, (*path, "(keywords)"), None))
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        for name, chain in sorted(_uses(code), key=repr):
            variable = name.removeprefix(GLOBAL)
            if name in cells and gc.get_referents(cells[name]):
                assign = functools.partial(setattr, cells[name], "cell_contents")
                self._follow(cells[name].cell_contents, chain, (*path, name), assign)
            elif is_own and name != variable and variable in function.__globals__:
                assign = functools.partial(function.__globals__.__setitem__, variable)
                place = (GLOBAL, f"{function.__module__}.{variable}")
                self._follow(function.__globals__[variable], chain, place, assign)

    def _follow(self, value: Any, chain: _Chain, path: VariablePath, assign: Assign) -> None:
        """Adds only the part of `value` that the chain reads, where that runs no code."""
        for kind, key in chain:
            if self._is_special(value, assign):
                break
            attributes = value if kind == "[" else getattr(value, "__dict__", None)
            if type(attributes) is dict and isinstance(key, (str, int)) and key in attributes:
                value, assign = attributes[key], functools.partial(attributes.__setitem__, key)
            else:
                found = inspect.getattr_static(value, key, None) if kind == "." else None
                found = found.fget if isinstance(found, property) else found
                if isinstance(found, FunctionType) and not isinstance(value, type):
                    self._pending.append((MethodType(found, value), (*path, f".{key}"), None))
                    return
                if found is None or hasattr(type(found), "__get__"):
                    break
                value, assign = found, None
            path = (*path, f".{key}" if kind == "." else f"[{key!r}]")
        self._pending.append((value, path, assign))
