"""Which device each tensor of a checkpoint goes to.

Modules and optimizers copy into tensors of their own. Any other tensor goes to the GPU if the one
whose place it takes is there, or if it was on one when it was saved: a moving average that is built
at its first update has no tensors yet when it is restored.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from typing import Any, Optional

from tune._state.tensors import is_tensor, memory_of

#: The tensors that belong on a GPU, by name: on the trial's own for None, and else on that index.
GpuTensors = dict[str, Optional[int]]


def find_gpu_tensors(tensors: Mapping[str, Any], owner: Any, trial_device: str) -> GpuTensors:
    """Leaves out a module's parameters and buffers, of which a GPU need not hold a second copy."""
    on_gpus = {key: each for key, each in tensors.items() if is_tensor(each) and each.is_cuda}
    own = set()
    if on_gpus and isinstance(owner, sys.modules["torch"].nn.Module):
        own = {
            memory_of(each)
            for each in (*owner.parameters(), *owner.buffers())
            if str(each.layout) == "torch.strided"
        }
    return {
        key: None if str(each.device) == trial_device else each.device.index
        for key, each in on_gpus.items()
        if memory_of(each) not in own
    }


def devices_for(gpu_tensors: GpuTensors, trial_device: str) -> dict[str, str]:
    """A GPU that this trial lacks becomes its own, and on a CPU all stays on the host."""
    if trial_device == "cpu" or not gpu_tensors:
        return {}
    count = importlib.import_module("torch").cuda.device_count()
    return {
        key: trial_device if index is None or index >= count else f"cuda:{index}"
        for key, index in gpu_tensors.items()
    }
