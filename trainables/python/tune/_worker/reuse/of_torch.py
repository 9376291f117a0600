"""What trials share in PyTorch."""

from __future__ import annotations

import gc
import sys
from typing import Any

from tune._worker.reuse.of_python import live_children
from tune._worker.reuse.shared import Shared, accessors, always, attribute, contents, options

# From torch 2.9 on. Parents come first, since a child that is not set shows its parent's value.
_PRECISIONS = ["", ".cudnn", ".mkldnn", ".cuda.matmul", ".cudnn.conv", ".cudnn.rnn"]
_PRECISIONS += [".mkldnn.matmul", ".mkldnn.conv", ".mkldnn.rnn"]
_MODULE_HOOKS = ["forward", "forward_pre", "backward", "backward_pre"]
_MODULE_HOOKS += ["module_registration", "parameter_registration", "buffer_registration"]


def _default_device(torch: Any) -> Any:
    context = getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return context and context.device


def _reset_cuda(torch: Any) -> None:
    for index in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
        if torch.cuda.max_memory_reserved(index):
            torch.cuda.reset_peak_memory_stats(index)


def _reset_compiler(dynamo: Any) -> None:
    """Otherwise the trials share one limit of recompiles, and the later ones run uncompiled."""
    if dynamo.convert_frame.input_codes.seen:
        dynamo.reset()
        dynamo.utils.counters.clear()


def _is_started(loader: Any) -> bool:
    return vars(loader).get("_iterator") is not None


def has_persistent_loader() -> bool:
    """Whether a DataLoader's processes are waiting for its next epoch."""
    loaders = sys.modules.get("torch.utils.data.dataloader")
    if loaders is None or not live_children():
        return False
    kind = loaders.DataLoader
    return any(issubclass(type(each), kind) and _is_started(each) for each in gc.get_objects())


def _stop_loader_processes(loaders: Any) -> None:
    """A loader that outlives its trial starts new ones, as it does in a new worker."""
    if not live_children():
        return
    for each in gc.get_objects():
        if issubclass(type(each), loaders._MultiProcessingDataLoaderIter):
            each._shutdown_workers()
        elif issubclass(type(each), loaders.DataLoader):
            each._iterator = None


def _config_options(what: str) -> Shared:
    return options(what, lambda config: config.get_config_copy(), setattr)


TABLE: dict[str, list[Shared]] = {
    "torch.utils.data.dataloader": [always("the loaders' processes", _stop_loader_processes)],
    "torch._dynamo": [always("what was compiled", _reset_compiler)],
    "torch._dynamo.config": [_config_options("torch._dynamo.config")],
    "torch._inductor.config": [_config_options("torch._inductor.config")],
    "torch.nn.modules.module": [contents(f"_global_{kind}_hooks") for kind in _MODULE_HOOKS],
    "torch.optim.optimizer": [contents(f"_global_optimizer_{at}_hooks") for at in ("pre", "post")],
    "torch.distributions.distribution": [attribute("Distribution._validate_args")],
    "torch.multiprocessing": [accessors("get_sharing_strategy", "set_sharing_strategy")],
    "torch": [
        Shared("the default device", _default_device, lambda t, to: t.set_default_device(to)),
        accessors("get_default_dtype", "set_default_dtype"),
        Shared("the default tensor type", lambda torch: torch._C._get_default_device(), None),
        accessors("is_grad_enabled", "set_grad_enabled"),
        accessors("is_inference_mode_enabled", None),
        accessors("is_anomaly_enabled", "set_anomaly_enabled"),
        accessors("get_num_threads", "set_num_threads"),
        accessors("get_deterministic_debug_mode", "set_deterministic_debug_mode"),
        accessors("get_float32_matmul_precision", "set_float32_matmul_precision"),
        *(
            attribute(f"backends.cudnn.{name}")
            for name in ("enabled", "benchmark", "deterministic", "allow_tf32")
        ),
        *(attribute(f"backends{part}.fp32_precision") for part in _PRECISIONS),
        attribute("backends.mkldnn.enabled"),
        attribute("backends.mkldnn.deterministic"),
        attribute("backends.quantized.engine"),
        *(
            attribute(f"backends.cuda.matmul.allow_{kind}_reduced_precision_reduction")
            for kind in ("fp16", "bf16")
        ),
        *(
            accessors(f"backends.cuda.{kind}_sdp_enabled", f"backends.cuda.enable_{kind}_sdp")
            for kind in ("flash", "mem_efficient", "math", "cudnn")
        ),
        accessors("backends.mha.get_fastpath_enabled", "backends.mha.set_fastpath_enabled"),
        *(accessors("is_autocast_enabled", "set_autocast_enabled", on) for on in ("cpu", "cuda")),
        *(accessors("get_autocast_dtype", "set_autocast_dtype", on) for on in ("cpu", "cuda")),
        # It has no getter, but holds for Python's own arithmetic too.
        Shared(
            "set_flush_denormal",
            lambda _: sys.float_info.min / 2 == 0,
            lambda torch, is_on: torch.set_flush_denormal(is_on),
        ),
        contents("_tensor_str.PRINT_OPTS.__dict__"),
        Shared(
            "the current GPU",
            lambda torch: torch.cuda.current_device() if torch.cuda.is_initialized() else 0,
            lambda torch, index: torch.cuda.set_device(index),
        ),
        always("the peak of GPU memory", _reset_cuda),
    ],
}
