"""Finds the modules in files of torch.save, such as Lightning's, and runs no code of theirs.

torch's own `weights_only` refuses a whole file for one object that it does not know, such as an
argparse.Namespace. Here such an object becomes a placeholder, and the rest is read.
"""

from __future__ import annotations

import pickle
import types
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tune._state.parts import Part

_SAFE = {
    "collections.OrderedDict",
    "torch.Size",
    "builtins.set",
    "__builtin__.set",
    *(f"torch._utils._rebuild_{kind}" for kind in ("tensor_v2", "tensor_v3", "parameter")),
}
_MODEL_KEYS = {"state_dict", "model_state_dict", "model_state", "checkpoint"}


class _Placeholder(dict[Any, Any]):
    """Takes whatever pickle does to build an object."""

    state: Any = None

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __call__(self, *_: Any) -> _Placeholder:
        return self

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    append = extend = add = __call__


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_dtype = module == "torch" and isinstance(vars(torch).get(name), torch.dtype)
        is_safe = is_dtype or f"{module}.{name}" in _SAFE
        return super().find_class(module, name) if is_safe else _Placeholder


def _is_module(value: Any) -> bool:
    return isinstance(state := getattr(value, "state", None), dict) and "_modules" in state


def _tensors_of(module: _Placeholder, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What `state_dict` would give, for a module that was pickled whole."""
    skipped = module.state.get("_non_persistent_buffers_set", ())
    for name, tensor in {**module.state["_parameters"], **module.state["_buffers"]}.items():
        if tensor is not None and name not in skipped:
            yield prefix + name, tensor
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from _tensors_of(child, f"{prefix}{name}.")


def _state_dicts(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The file may be a module or a state_dict, or hold some beside the optimizer's."""
    if _is_module(value):
        yield name, dict(_tensors_of(value))
    if isinstance(value, (list, tuple)) and depth == 0:
        value = {f"{name}_{index}": each for index, each in enumerate(value)}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        return
    are_tensors = [isinstance(each, torch.Tensor) for each in value.values()]
    is_weights = all(are_tensors) and any(key.endswith("weight") for key in value)
    if is_weights or (hasattr(value, "_metadata") and any(are_tensors)):
        yield "model" if name in _MODEL_KEYS else name, value
    elif depth < 3 and name != "hyper_parameters":
        for key, each in value.items():
            yield from _state_dicts(each, key, depth + 1)


def convert(folder: str, files: Sequence[str]) -> None:
    """Saves each module as a tracked one is. It prints a line for each file that it cannot read."""
    reader = types.ModuleType("reader")
    vars(reader).update(Unpickler=_Unpickler)
    for file in map(Path, files):
        try:
            # torch.load would hand a TorchScript archive to torch.jit.load.
            if any(each.endswith("/constants.pkl") for each in zipfile.ZipFile(file).namelist()):
                continue
            saved = torch.load(file, "cpu", reader, weights_only=False, mmap=True)
            for index, (name, state) in enumerate(_state_dicts(saved, file.stem)):
                holder = types.SimpleNamespace(state_dict=lambda s=state: s, load_state_dict=None)
                target = Path(folder, f"{file.parent.name}_{file.name}_{index}", file.stem)
                target.mkdir(parents=True)
                Part(name, holder, "cpu", [], is_clone=False).save(target)
        except Exception as error:
            print(f"{file.name} is saved only as it is, in the checkpoint: {error!r}")
