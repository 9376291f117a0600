"""Ray Train's TorchTrainer, on tune's worker groups."""

from __future__ import annotations

import dataclasses
import datetime
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from tune._driver.names import trainable_name
from tune.ray import _session, _storage
from tune.ray._checkpoint import Checkpoint
from tune.ray._configs import RunConfig, ScalingConfig
from tune.ray._errors import TrainingFailedError, refuse, refuse_given
from tune.ray._results import Result
from tune.ray._wrapping import Wrapped, native_resources


@dataclasses.dataclass
class TorchConfig:
    backend: str | None = None
    init_method: str = "env"
    timeout_s: int = 1800


class TorchTrainer:
    def __init__(
        self,
        train_loop_per_worker: Callable[..., object],
        *,
        train_loop_config: dict[str, Any] | None = None,
        torch_config: TorchConfig | None = None,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        resume_from_checkpoint: Checkpoint | None = None,
        **others: Any,
    ) -> None:
        refuse_given(
            "TorchTrainer",
            "Ray Data is out of scope. Load the data in the training function.",
            **others,
        )
        self._loop = _Loop(
            train_loop_per_worker, train_loop_config or {}, torch_config or TorchConfig()
        )
        self.scaling_config = scaling_config or ScalingConfig()
        self.run_config = run_config or RunConfig()
        self._start = resume_from_checkpoint

    def as_trainable(self, param_space: dict[str, Any]) -> Wrapped:
        """For a Tuner."""
        scaling = param_space.get("scaling_config", self.scaling_config)
        if not isinstance(scaling, ScalingConfig) or not isinstance(scaling.num_workers, int):
            refuse("a search over scaling_config", "Give the trainer one ScalingConfig.")
        refuse_given(
            "Tuner(TorchTrainer, param_space",
            "Search only train_loop_config.",
            **{
                key: True
                for key in param_space
                if key not in ("train_loop_config", "scaling_config")
            },
        )
        return Wrapped(self._loop, resources=native_resources(scaling))

    def fit(self) -> Result:
        """As in Ray, a run under a name that has been used gets that one's latest checkpoint."""
        from tune.ray._tuner import Tuner

        if _session.current() is not None:
            refuse(
                "TorchTrainer.fit inside a trial",
                'Use Tuner(trainer, param_space={"train_loop_config": ...}).',
            )
        start = self._start
        folder = _storage.named_folder(self.run_config, self._loop.__name__)
        if start is None and self.run_config.name and _storage.latest_run(folder):
            start = next((each.checkpoint for each in _storage.open_results(folder)), None)
        tuner = Tuner(self)
        tuner._experiment.restore = start.path if start else None
        result = tuner.fit()[0]
        if result.error:
            raise TrainingFailedError(
                f"Training failed in {result.path}: {result.error}"
            ) from result.error
        result.metrics["config"] = {"train_loop_config": self._loop.config}
        result.checkpoint = result.checkpoint or start
        return result


class _Loop:
    """What each worker runs."""

    def __init__(
        self, function: Callable[..., object], config: dict[str, Any], torch_config: TorchConfig
    ) -> None:
        self._function, self.config, self._torch_config = function, config, torch_config
        self.__name__ = trainable_name(function)

    def __call__(self, config: dict[str, Any]) -> None:
        device, distributed = get_device(), torch.distributed
        if device.type == "cuda":
            torch.cuda.set_device(device)
        usual = "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
        timeout = datetime.timedelta(seconds=self._torch_config.timeout_s)
        distributed.init_process_group(self._torch_config.backend or usual, timeout=timeout)
        if inspect.signature(self._function).parameters:
            self._function(_merged(self.config, config.get("train_loop_config", {})))
        else:
            self._function()


def _merged(usual: Any, given: Any) -> Any:
    if not (isinstance(usual, dict) and isinstance(given, dict)):
        return given
    return {**usual, **{key: _merged(usual.get(key), each) for key, each in given.items()}}


def get_device() -> Any:
    session = _session.current()
    return torch.device(
        session.trial.device if session else "cuda:0" if torch.cuda.is_available() else "cpu"
    )


def get_devices() -> list[Any]:
    return [get_device()]


def prepare_model(
    model: Any,
    move_to_device: Any = True,
    parallel_strategy: str | None = "ddp",
    parallel_strategy_kwargs: dict[str, Any] | None = None,
) -> Any:
    if parallel_strategy not in ("ddp", None):
        refuse(f'parallel_strategy="{parallel_strategy}"', "Wrap the model yourself.")
    device = move_to_device if isinstance(move_to_device, torch.device) else get_device()
    if move_to_device:
        model = model.to(device)
    if parallel_strategy is None or _session.get_context().get_world_size() == 1:
        return model
    placement = {"device_ids": [device], "output_device": device} if device.type == "cuda" else {}
    return torch.nn.parallel.DistributedDataParallel(
        model, **{**placement, **(parallel_strategy_kwargs or {})}
    )


def prepare_data_loader(
    data_loader: Any,
    add_dist_sampler: bool = True,
    move_to_device: bool = True,
    auto_transfer: bool = True,
) -> Any:
    """Gives each worker its share of the data, on its device."""
    data = torch.utils.data
    is_shared_out = isinstance(data_loader.sampler, data.DistributedSampler) or isinstance(
        data_loader.dataset, data.IterableDataset
    )
    if add_dist_sampler and _session.get_context().get_world_size() > 1 and not is_shared_out:
        data_loader = _distributed(data_loader)
    return _OnDevice(data_loader, get_device()) if move_to_device else data_loader


def _distributed(loader: Any) -> Any:
    data = torch.utils.data
    if type(loader.sampler) not in (data.SequentialSampler, data.RandomSampler) or (
        loader.batch_size is None and loader.batch_sampler
    ):
        # Ray would drop the sampler, and so train on the rows that it leaves out.
        refuse(
            "prepare_data_loader with a sampler of your own",
            "Use a Subset, or pass add_dist_sampler=False.",
        )
    sampler = data.DistributedSampler(
        loader.dataset, shuffle=isinstance(loader.sampler, data.RandomSampler)
    )
    kept = """batch_size num_workers collate_fn pin_memory drop_last timeout worker_init_fn
        generator multiprocessing_context prefetch_factor persistent_workers"""
    return data.DataLoader(
        loader.dataset, sampler=sampler, **{name: getattr(loader, name) for name in kept.split()}
    )


class _OnDevice:
    def __init__(self, loader: Any, device: Any) -> None:
        self._loader, self._device = loader, device

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        return map(self._moved, self._loader)

    def _moved(self, batch: Any) -> Any:
        if isinstance(batch, torch.Tensor):
            return batch.to(self._device, non_blocking=True)
        if isinstance(batch, Mapping):
            return {key: self._moved(each) for key, each in batch.items()}
        if isinstance(batch, (list, tuple)):
            return getattr(batch, "_make", type(batch))(map(self._moved, batch))
        return batch
