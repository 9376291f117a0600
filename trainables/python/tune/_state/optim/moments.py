"""Mends what torch's own `load_state_dict` does to an optimizer's per-parameter state."""

from __future__ import annotations

import sys
from typing import Any

from tune._state.tensors import is_tensor

# The moments that an option, once it is switched on, makes an optimizer expect.
_NEEDED_MOMENTS = {
    "Adam": {"amsgrad": "max_exp_avg_sq"},
    "AdamW": {"amsgrad": "max_exp_avg_sq"},
    "RMSprop": {"momentum": "momentum_buffer", "centered": "grad_avg"},
}


def dtypes_of(optimizer: Any) -> list[str]:
    return sorted({str(each.dtype) for group in optimizer.param_groups for each in group["params"]})


def mend_moments(optimizer: Any, saved: dict[str, Any], keeps_dtypes: bool) -> None:
    """torch casts all state to its parameter's dtype, which rounds float32 master weights."""
    torch, needed = sys.modules["torch"], _NEEDED_MOMENTS.get(type(optimizer).__name__, {})
    for group, saved_group in zip(optimizer.param_groups, saved["param_groups"]):
        for parameter, number in zip(group["params"], saved_group["params"]):
            state = optimizer.state.get(parameter)
            if not isinstance(state, dict) or not state:
                continue
            originals = saved.get("state", {}).get(number, {}) if keeps_dtypes else {}
            for key, value in state.items():
                if not is_tensor(value) or key == "step":
                    continue
                if is_tensor(originals.get(key)) and originals[key].dtype != value.dtype:
                    state[key] = originals[key].to(value.device)
                state[key] = _laid_out_like(parameter, state[key])
            for option, moment in needed.items():
                if group.get(option) and moment not in state:
                    state[moment] = torch.zeros_like(parameter)


def _laid_out_like(parameter: Any, moment: Any) -> Any:
    """A fused kernel walks a parameter and its moments in the order of their memory, and a saved
    tensor comes back contiguous."""
    is_dense = str(moment.layout) == str(parameter.layout) == "torch.strided"
    if not is_dense or moment.shape != parameter.shape or moment.stride() == parameter.stride():
        return moment
    empty = sys.modules["torch"].empty_like(parameter, dtype=moment.dtype, device=moment.device)
    return empty.copy_(moment)
