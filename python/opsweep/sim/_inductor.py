"""Points torch.compile's GPU path at the simulator."""

import os
from typing import Any

import torch

from . import _cache
from ._imports import after_import


def _configure(config: Any) -> None:
    """Another process would compile for a GPU, and the static launcher calls CUDA's driver."""
    for name, value in {"compile_threads": 1, "use_static_cuda_launcher": False}.items():
        setattr(config, name, value)
        config._config[name].default = value  # newer versions keep a setting to its own thread


def _update_interface(module: Any) -> None:
    """It copied these from torch.cuda, perhaps before the simulator started."""
    module.get_cuda_stream = torch._C._cuda_getCurrentRawStream
    module.caching_worker_device_properties.clear()
    interface = module.CudaInterface
    interface.Stream, interface.Event = torch.cuda.Stream, torch.cuda.Event
    interface.get_raw_stream = staticmethod(module.get_cuda_stream)
    interface.exchange_device = staticmethod(torch.cuda._exchange_device)
    interface.maybe_exchange_device = staticmethod(torch.cuda._maybe_exchange_device)
    module.init_device_reg()


def _forget_answers(module: Any) -> None:
    for function in vars(module).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def _time_nothing(module: Any) -> None:
    """Times here say nothing of a GPU's, so all choices tie and the first is taken."""
    module.benchmarker.benchmark_gpu = lambda *_, **__: 1.0


def _run_without_graphs(module: Any) -> None:
    """mode="reduce-overhead" then launches the same kernels, one by one."""
    module.cudagraphify = lambda model, *_, **__: model


def _empty_strided(sizes: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(sizes, strides, dtype=dtype, device="cuda")


def install() -> None:
    vars(torch._C._dynamo.guards)["_empty_strided_cuda"] = _empty_strided
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(_cache.folder("inductor"))
    after_import("torch._inductor.config", _configure)
    after_import("torch._dynamo.device_interface", _update_interface)
    after_import("torch.utils._triton", _forget_answers)
    after_import("torch._inductor.runtime.benchmarking", _time_nothing)
    after_import("torch._inductor.compile_fx", _run_without_graphs)
