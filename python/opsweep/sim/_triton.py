"""A Triton driver whose device is the simulator."""

import math
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.backends.nvidia.driver import CudaDriver
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITCallable

from . import _cache, _runtime
from ._triton_launcher import Function, Launcher


class _Utils:
    def __init__(self) -> None:
        self.limits = _runtime.properties()

    def get_device_properties(self, _device: int) -> dict[str, int]:
        names = {
            "max_shared_mem": "shared_memory_per_block_optin",
            "max_num_regs": "regs_per_multiprocessor",
            "multiprocessor_count": "multi_processor_count",
            "warpSize": "warp_size",
            "sm_clock_rate": "clock_rate",
            "mem_clock_rate": "memory_clock_rate",
            "mem_bus_width": "memory_bus_width",
        }
        return {theirs: self.limits[ours] for theirs, ours in names.items()}

    def load_binary(self, name: str, ptx: bytes, shared: int, _device: int) -> tuple[Any, ...]:
        """ptxas fits a Triton kernel's registers to its block, so they need no counting."""
        function, registers, spills = Function(name, ptx, shared), 32, 0
        return function, function, registers, spills, self.limits["max_threads_per_block"]

    def unload_module(self, _module: Function) -> None:
        pass


class _Driver(CudaDriver):  # type: ignore[misc]  # Inductor replaces a driver of any other class
    launcher_cls = Launcher

    def __init__(self) -> None:
        self.utils = _Utils()

    def get_current_target(self) -> Any:
        limits = self.utils.limits
        return GPUTarget("cuda", 10 * limits["major"] + limits["minor"], limits["warp_size"])

    def get_device_capability(self, _device: int) -> tuple[int, int]:
        return self.utils.limits["major"], self.utils.limits["minor"]

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda:0" if torch.cuda.is_available() else "cpu")

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, _device: int) -> None:
        pass

    def get_current_stream(self, _device: int = 0) -> int:
        return 0

    def get_empty_cache_for_benchmark(self) -> torch.Tensor:
        return torch.empty(0)


def _stop_at_ptx() -> None:
    """The simulator's "binary" is the PTX. Its cache key differs too, wherever the cache is."""
    target_key, source_key = CUDABackend.hash, JITCallable.cache_key.fget
    CUDABackend.make_cubin = lambda _self, ptx, *_: ptx.encode()
    CUDABackend.hash = lambda self: f"{target_key(self)}-opsweep"
    # Or a copy of a kernel in another file would have its findings put in the first.
    JITCallable.cache_key = property(
        lambda self: _cache.digest(source_key(self), self.fn.__code__.co_filename)
    )


def _bench(tuner: Any, *args: Any, config: Any, **named: Any) -> list[float]:
    """Times here say nothing of a GPU's, so the first config that fits wins, and none is run."""
    slowest = [math.inf] * 3
    if "opsweep has chosen" in tuner.nargs:  # which lasts for one call
        return slowest
    named |= config.all_kwargs()
    if config.pre_hook:
        config.pre_hook(tuner.nargs | named)
    try:
        tuner.fn.run(*args, **named | {"warmup": True})._init_handles()
    except (OutOfResources, CompileTimeAssertionFailure):
        return slowest
    tuner.nargs["opsweep has chosen"] = True
    return [1.0] * 3


def install() -> None:
    _stop_at_ptx()
    Autotuner._bench = _bench
    triton.knobs.cache.dir = str(_cache.folder("triton"))
    triton.knobs.compilation.disable_line_info = False
    driver = triton.runtime.driver
    driver._default = _Driver()
    driver.set_active(driver.default)
