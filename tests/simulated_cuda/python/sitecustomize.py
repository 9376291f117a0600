"""Gives Python's CPU-only torch the simulated devices, when and if it is imported.

It supplies the bindings that a CUDA build would have and leaves torch.cuda's own code in place, so
CUDA still starts lazily, and a seed that is set before then still waits for it.
"""

import ctypes
import importlib.util
import os
import sys
from types import SimpleNamespace


def _supply_devices(torch, library):
    native, cuda = torch._C, torch.cuda
    library.simulated_cuda_uuid.restype = ctypes.c_char_p

    def start():
        count = library.simulated_cuda_device_count()
        if count == 0:
            raise RuntimeError("No CUDA GPUs are available")
        cuda.default_generators = tuple(torch.Generator(f"cuda:{each}") for each in range(count))
        for generator in cuda.default_generators:
            library.simulated_cuda_make_default(ctypes.c_void_p(generator._cdata))

    def exchange_device(index):
        return -1 if index < 0 else native._accelerator_exchangeDevice(index)

    def properties(index):
        return SimpleNamespace(
            name="Simulated GPU",
            uuid=library.simulated_cuda_uuid(index).decode().removeprefix("GPU-"),
            major=8,
            minor=0,
            total_memory=native._accelerator_getMemoryInfo(index)[1],
            multi_processor_count=1,
        )

    # torch.optim imports dynamo, which wants each binding to be a hashable object of its own.
    native._cuda_init = start
    native._cuda_getDeviceCount = lambda: library.simulated_cuda_device_count()
    native._cuda_getDevice = lambda: native._accelerator_getDeviceIndex()
    native._cuda_setDevice = lambda index: native._accelerator_setDeviceIndex(index)
    cuda._exchange_device = cuda._maybe_exchange_device = exchange_device
    cuda._get_device_properties = properties
    cuda._device_count_nvml = lambda: -1  # which means: ask CUDA


def _supply_memory(torch, library):
    native = torch._C
    native._cuda_memoryStats = lambda index: native._accelerator_getDeviceStats(index)
    native._cuda_resetPeakMemoryStats = lambda index: native._accelerator_resetPeakStats(index)
    native._cuda_emptyCache = lambda: None
    torch.cuda._cudart = SimpleNamespace(cudaMemGetInfo=native._accelerator_getMemoryInfo)

    # torch.load and deepcopy ask for a bare storage on the device, which this build cannot make.
    make_storage = torch.UntypedStorage.__new__

    def new_storage(kind, *size, **options):
        if torch.device(options.get("device") or "cpu").type != "cuda":
            return make_storage(kind, *size, **options)
        return torch.empty(size or 0, dtype=torch.uint8, **options).untyped_storage()

    torch.UntypedStorage.__new__ = staticmethod(new_storage)


def _supply_streams(torch):
    torch._C._cuda_getCurrentRawStream = lambda index: 0
    torch._C._cuda_synchronize = lambda: None
    torch.cuda.graphs._cuda_isCurrentStreamCapturing = lambda: False


class _TorchFinder:
    """Importing torch here would slow every Python down, and hide what a late import does."""

    _is_busy = False

    def find_spec(self, name, path=None, target=None):
        if name != "torch" or self._is_busy:
            return None
        self._is_busy = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_busy = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_with_devices(module):
            # First, since libtorch looks for CUDA once and remembers the answer.
            library = ctypes.CDLL(os.environ["SIMULATED_CUDA_LIBRARY"])
            execute(module)
            _supply_devices(module, library)
            _supply_memory(module, library)
            _supply_streams(module)

        spec.loader.exec_module = execute_with_devices
        return spec


sys.meta_path.insert(0, _TorchFinder())
