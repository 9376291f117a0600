"""Objects with a state_dict, in and out of checkpoints."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from tune._state import fitting, manifest, safetensors, tree
from tune._state.devices import GpuTensors, devices_for, find_gpu_tensors
from tune._state.module_state import ModuleState
from tune._state.optim.hooks import is_optimizer
from tune._state.optim.tracked import OptimizerState, ScalerState, SchedulerState, is_scheduler
from tune._state.tracked_generator import TrackedGenerator

_FILE = "state.safetensors"
_KEY = "tune_python"
_FORMAT = 1
# safetensors refuses a header of over 100 MB, so a longer description is stored as a tensor is.
_LONGEST_DESCRIPTION = 8 << 20


class Part:
    """One named object. `parts` are the trial's others, in which an optimizer finds its model."""

    def __init__(
        self, name: str, target: Any, device: str, parts: list[Part], is_clone: bool
    ) -> None:
        self.name, self._device = name, device
        self._gpu_tensors: GpuTensors = {}
        self._module = (
            ModuleState(target, is_clone) if hasattr(target, "named_parameters") else None
        )
        if is_optimizer(target):
            target = OptimizerState(target, lambda: _parameters_of(parts))
        elif is_scheduler(target):
            target = SchedulerState(target)
        elif hasattr(target, "get_scale") and hasattr(target, "is_enabled"):
            target = ScalerState(target)
        elif not (hasattr(target, "state_dict") and hasattr(target, "load_state_dict")):
            if not TrackedGenerator.fits(target):
                raise TypeError(
                    f'"{name}" is a {type(target).__name__}, which has no state_dict and '
                    "load_state_dict. Track it with save and load callbacks."
                )
            target = TrackedGenerator(target)
        self._target = target
        #: Set if the object is a random generator.
        self.generator = target if isinstance(target, TrackedGenerator) else None

    def parameters(self) -> dict[str, Any]:
        return self._module.parameters() if self._module else {}

    def on_loop_start(self) -> None:
        if self._module:
            self._module.on_loop_start()

    def save(self, folder: Path) -> None:
        tensors: dict[str, Any] = {}
        state = tree.flatten(self._target.state_dict(), self.name, tensors)
        description = {"format": _FORMAT, "name": self.name, "state": state}
        # A trial on the CPU passes on what it was told, for a later one on a GPU.
        if self._device != "cpu" and not isinstance(self._target, OptimizerState):
            self._gpu_tensors = find_gpu_tensors(tensors, self._target, self._device)
        if self._gpu_tensors:
            description["gpu_tensors"] = self._gpu_tensors
        if self._module:
            description.update(self._module.notes())
        if len(text := json.dumps(description)) > _LONGEST_DESCRIPTION:
            tensors[f".{_KEY}"] = memoryview(text.encode())
            text = json.dumps({"format": _FORMAT, "name": self.name, "stored_as": f".{_KEY}"})
        safetensors.write(folder / _FILE, tensors, {_KEY: text})

    def load(self, *places: Path) -> None:
        """From the first place that holds this name."""
        for place in places:
            archive = safetensors.Archive(place / _FILE if place.is_dir() else place)
            try:
                if self._load_from(archive):
                    return
            except (ValueError, RuntimeError) as error:
                raise ValueError(f'cannot load "{self.name}" from {place}: {error}') from error
            finally:
                archive.close()
        raise ValueError(f'there is no state named "{self.name}" in {", ".join(map(str, places))}.')

    def _load_from(self, archive: safetensors.Archive) -> bool:
        description = json.loads(archive.metadata.get(_KEY, "{}"))
        if description.get("format", _FORMAT) > _FORMAT:
            raise ValueError("it is from a newer tune.")
        if description.get("name", self.name) != self.name:
            return False
        if "stored_as" in description:
            description = json.loads(archive.blob(description["stored_as"]))
        present: Any = (
            None if isinstance(self._target, OptimizerState) else self._target.state_dict()
        )
        self._gpu_tensors = description.get("gpu_tensors", {})
        self._avoid_copies(archive, present)
        if description:
            saved = tree.rebuild(description["state"], archive, {})
        else:  # from TorchState in C++, or from elsewhere: a module's tensors, and no more
            prefix = f"{self.name}."
            keys = [key for key in archive.names() if key.startswith(prefix)]
            if not (saved := {key[len(prefix) :]: archive.tensor(key) for key in keys}):
                return False
        # A module and an optimizer copy into tensors of their own, with no second copy on the GPU.
        fit = fitting.with_names_of if self._module else fitting.shaped_like
        self._target.load_state_dict(fit(present, saved))
        if self._module:
            self._module.on_loaded(description)
        return True

    def _avoid_copies(self, archive: safetensors.Archive, present: Any) -> None:
        """A tensor that replaces another is read from the file's pages. Any other is read once."""
        archive.devices = devices_for(self._gpu_tensors, self._device)
        shapes = {name: archive.shape_of(name) for name in archive.names()}
        if isinstance(self._target, OptimizerState):
            if (device := self._target.device or "cpu") != "cpu":
                archive.devices = {name: device for name, shape in shapes.items() if shape}
            return
        own = {fitting.unwrapped(name) for name, _ in fitting.arrays_in(present, self.name)}
        archive.mapped = {name for name in shapes if fitting.unwrapped(name) in own}


def _parameters_of(parts: list[Part]) -> dict[str, Any]:
    return {f"{part.name}.{key}": each for part in parts for key, each in part.parameters().items()}


def add_parts(
    objects: dict[str, Any], device: str, parts: list[Part], is_clone: bool = False
) -> list[Part]:
    """Appends them to `parts`. Their options, as they stand now, count as the declared ones."""
    SchedulerState.declare([each for each in objects.values() if is_scheduler(each)])
    new = [Part(name, target, device, parts, is_clone) for name, target in objects.items()]
    parts += new
    return new


def load(path: str | os.PathLike[str], **objects: Any) -> None:
    """Loads each of `objects` from a checkpoint, onto the device where it is.

    The names are those that were tracked, and the checkpoint may hold more. `path` may also be one
    name's folder, or a safetensors file. A damaged checkpoint is refused.
    """
    path = Path(path)
    files = [path] if path.is_file() else sorted([*path.glob(_FILE), *path.glob(f"*/{_FILE}")])
    if not files:
        raise FileNotFoundError(f"{path} is no checkpoint: it holds no {_FILE}.")
    for file in files:
        manifest.check(file)
    for part in add_parts(objects, "cpu", []):
        part.load(*files)
