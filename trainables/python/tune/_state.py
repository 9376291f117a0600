"""Objects with a state_dict, in and out of checkpoints."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from tune import _manifest, _safetensors, _tree
from tune._devices import GpuTensors, devices_for, find_gpu_tensors, onto_devices_of
from tune._optimizers import OptimizerState, SchedulerState, is_optimizer, is_scheduler
from tune._tracked_generator import TrackedGenerator

_FILE = "state.safetensors"
_KEY = "tune_python"
_FORMAT = 1


def folder_for(checkpoint: Path, name: str) -> Path:
    """Any name becomes one plain folder name, as on the C++ side."""
    return (
        checkpoint / re.sub(rb"[^\w-]", lambda odd: b"%%%02X" % odd[0][0], name.encode()).decode()
    )


class _ScalerState:
    """torch's GradScaler. Without a GPU it is disabled, saves nothing, and refuses to load that."""

    def __init__(self, scaler: Any) -> None:
        self._scaler = scaler
        self._loaded: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return self._scaler.state_dict() or self._loaded

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._loaded = saved
        if saved:
            self._scaler.load_state_dict(saved)


class Part:
    """One named object. Its options, as they stand now, count as the declared ones."""

    def __init__(self, name: str, target: Any, is_resuming: bool, device: str = "cpu") -> None:
        self._name = name
        self._device = device
        self._gpu_tensors: GpuTensors = {}
        self._is_resuming = is_resuming
        # A module and an optimizer copy into tensors of their own, with no second copy on the GPU.
        self._places_itself = is_optimizer(target) or hasattr(target, "named_parameters")
        if is_optimizer(target):
            target = OptimizerState(target)
        elif is_scheduler(target):
            target = SchedulerState(target)
        elif hasattr(target, "get_scale") and hasattr(target, "is_enabled"):
            target = _ScalerState(target)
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

    def save(self, folder: Path) -> None:
        tensors: dict[str, Any] = {}
        tree = _tree.flatten(self._target.state_dict(), self._name, tensors)
        description = {"format": _FORMAT, "name": self._name, "state": tree}
        # A trial on the CPU passes on what it was told, for a later one on a GPU.
        if self._device != "cpu" and not isinstance(self._target, OptimizerState):
            self._gpu_tensors = find_gpu_tensors(tensors, self._target, self._device)
        if self._gpu_tensors:
            description["gpu_tensors"] = self._gpu_tensors
        _safetensors.write(folder / _FILE, tensors, {_KEY: json.dumps(description)})

    def settle(self) -> None:
        """Call it after any part has been loaded."""
        if isinstance(self._target, SchedulerState) and not self._is_resuming:
            self._target.set_rates()

    def _read(self, path: Path) -> Any:
        """The saved state, from a file or its folder; None if that holds none of this name."""
        archive = _safetensors.Archive(path / _FILE if path.is_dir() else path)
        if _KEY in archive.metadata:
            description = json.loads(archive.metadata[_KEY])
            if description["format"] > _FORMAT:
                raise ValueError(f"{path} is from a newer tune.")
            if description["name"] != self._name:
                return None
            self._gpu_tensors = description.get("gpu_tensors", {})
            archive.devices = devices_for(self._gpu_tensors, self._device)
            return _tree.rebuild(description["state"], archive)
        # From TorchState in C++, or from elsewhere: a module's tensors, and no more.
        prefix = f"{self._name}."
        keys = [key for key in archive.names() if key.startswith(prefix)]
        return {key[len(prefix) :]: archive.tensor(key) for key in keys} or None

    def load(self, *places: Path) -> None:
        """From the first place that holds this name."""
        for place in places:
            saved = self._read(place)
            if saved is None:
                continue
            try:
                self._target.load_state_dict(
                    saved
                    if self._places_itself
                    else onto_devices_of(self._target.state_dict(), saved)
                )
            except (ValueError, RuntimeError) as error:
                raise ValueError(f'cannot load "{self._name}" from {place}: {error}') from error
            return
        raise ValueError(
            f'there is no state named "{self._name}" in {", ".join(map(str, places))}.'
        )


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
        _manifest.check(file)
    for name, target in objects.items():
        Part(name, target, is_resuming=True).load(*files)
