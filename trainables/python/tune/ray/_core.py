"""The part of Ray Core that Ray Tune scripts use. There is no cluster to start."""

from __future__ import annotations

import os
from typing import Any

from tune.ray._errors import refuse, refuse_given

#: The release of Ray whose API this follows.
VERSION = "2.61.0"

# They concern Ray's own processes and output.
_WITHOUT_EFFECT = {
    "_memory",
    "_node_ip_address",
    "_plasma_directory",
    "_system_config",
    "_temp_dir",
    "configure_logging",
    "dashboard_host",
    "dashboard_port",
    "enable_resource_isolation",
    "ignore_reinit_error",
    "include_dashboard",
    "labels",
    "local_mode",
    "log_to_driver",
    "logging_config",
    "logging_format",
    "logging_level",
    "namespace",
    "object_spilling_directory",
    "object_store_memory",
}

# The "cpus" and "gpus" of `tune.run`, once `init` has been called.
_resources: dict[str, Any] = {}


def init(
    address: str | None = None,
    *,
    num_cpus: float | None = None,
    num_gpus: int | None = None,
    runtime_env: dict[str, Any] | None = None,
    **others: Any,
) -> None:
    if address not in (None, "auto", "local"):
        refuse("a Ray cluster", "Leave out the address. In a Slurm job, tune uses the allocation.")
    refuse_given(
        "ray.init", **{k: v or None for k, v in others.items() if k not in _WITHOUT_EFFECT}
    )
    if _resources and others.get("ignore_reinit_error"):
        return
    use_runtime_env(runtime_env)
    gpus = (
        None
        if num_gpus is None
        else (get_gpu_ids() or list(map(str, range(int(num_gpus)))))[: int(num_gpus)]
    )
    _resources.update(cpus=num_cpus, gpus=gpus)


def get_gpu_ids() -> list[str]:
    return [each for each in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if each]


def use_runtime_env(runtime_env: dict[str, Any] | None) -> None:
    """Workers see this process's files and variables."""
    settings = dict(runtime_env or {})
    os.environ.update(settings.pop("env_vars", {}))
    settings.pop("excludes", None)
    if os.path.abspath(settings.get("working_dir", "/")) == os.getcwd():
        del settings["working_dir"]
    refuse_given("runtime_env", "Workers use this Python, and its sys.path.", **settings)


def shutdown(*_: object, **__: object) -> None:
    _resources.clear()


def is_initialized() -> bool:
    return bool(_resources)


def resources() -> dict[str, Any]:
    return {"cpus": None, "gpus": None, **_resources}


def cluster_resources() -> dict[str, float]:
    """It knows of GPUs only if `init` was given their number."""
    cpus, gpus = resources().values()
    found = {"CPU": float(cpus or len(os.sched_getaffinity(0))), "GPU": float(len(gpus or ()))}
    return {name: count for name, count in found.items() if count}


class ObjectRef:
    """It holds its value, which goes to the workers with the trainable or the config."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"ObjectRef({type(self.value).__name__})"


def put(value: Any) -> ObjectRef:
    return ObjectRef(value)


def get(object_refs: ObjectRef | list[ObjectRef], *, timeout: float | None = None) -> Any:
    if isinstance(object_refs, list):
        return list(map(get, object_refs))
    if not isinstance(object_refs, ObjectRef):
        raise ValueError(f"ray.get takes what ray.put gave, not a {type(object_refs).__name__}.")
    return object_refs.value
