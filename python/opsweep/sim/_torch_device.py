"""Makes the simulator PyTorch's cuda device: backend/device.cpp in C++, and torch.cuda here."""

import ctypes
import functools
import sys
import types
import uuid
from typing import Any

import torch

from . import _cache, _cases, _runtime, _torch_operators

NAME = "opsweep simulator"


class Stream(torch.Stream):
    """Every stream is the default stream, so work runs in the order of submission."""

    cuda_stream = 0
    priority = 0

    def __new__(cls, *_: object, **__: object) -> Any:
        return super().__new__(cls, torch.device("cuda", 0))

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event


class Event(torch.Event):
    """Its times are the host's, and say nothing of a GPU."""

    cuda_event = 0
    timer: torch.Event  # PyTorch times no event of a subclass

    def __new__(cls, enable_timing: bool = False, *_: object, **__: object) -> Any:
        event = super().__new__(cls, "cuda")
        event.timer = torch.Event("cuda", enable_timing=enable_timing)
        return event

    def record(self, stream: Any = None) -> None:
        super().record()
        self.timer.record()

    def elapsed_time(self, other: Any) -> float:
        return self.timer.elapsed_time(other.timer)


def _returning(value: object) -> Any:
    return lambda *_, **__: value


def _refusing(what: str) -> Any:
    return lambda *_, **__: _cases.refuse(what)


def _set_device(index: int) -> int:
    if index > 0:
        raise RuntimeError(f"the {NAME} has one device, and no cuda:{index}")
    return min(index, 0)


def _properties() -> types.SimpleNamespace:
    return types.SimpleNamespace(
        **_runtime.properties(),
        name=NAME,
        gcnArchName=NAME,
        total_memory=_runtime.memory_info()[1],
        is_integrated=0,
        is_multi_gpu_board=0,
        uuid=uuid.UUID(int=0),
    )


def _bindings() -> dict[str, object]:
    """What torch.cuda calls in torch._C. A CPU build lacks these, and a CUDA build's need a GPU."""
    core: Any = torch._C
    stream = Stream()
    stream_ids = stream.stream_id, stream.device_index, stream.device_type
    return {
        "_has_cuda": True,
        "_has_cudnn": False,
        "_cuda_getCurrentBlasHandle": _refusing("a call of cuBLAS"),
        "_cuda_getDeviceCount": _returning(1),
        "_cuda_getDevice": _returning(0),
        "_cuda_setDevice": _set_device,
        "_cuda_getArchFlags": _returning("sm_{major}{minor}".format(**_runtime.properties())),
        "_cuda_hasPrimaryContext": _returning(True),
        "_cuda_synchronize": _cases.finish,
        "_cuda_getCurrentRawStream": _returning(0),
        "_cuda_getCurrentStream": _returning(stream_ids),
        "_cuda_getDefaultStream": _returning(stream_ids),
        "_cuda_setStream": _returning(None),
        "_cuda_isCurrentStreamCapturing": _returning(False),
        "_cuda_cudaCachingAllocator_is_enabled": _returning(False),
        "_cuda_emptyCache": _returning(None),
        "_cuda_ipc_collect": _returning(None),
        "_cuda_sleep": _returning(None),
        "_cuda_clearCublasWorkspaces": _returning(None),
        "_cuda_memoryStats": core._accelerator_getDeviceStats,
        "_cuda_resetPeakMemoryStats": core._accelerator_resetPeakStats,
        "_cuda_resetAccumulatedMemoryStats": _returning(None),
    }


def _cuda_module() -> dict[str, object]:
    memory = types.SimpleNamespace(cudaMemGetInfo=lambda _: _runtime.memory_info())
    return {
        "_initialized": True,
        "_is_in_bad_fork": _returning(False),  # the simulator survives a fork
        "_cached_device_count": 1,
        "_cudart": memory,
        # Dynamo wants these to be functions of their own.
        "_exchange_device": lambda index: _set_device(index),
        "_maybe_exchange_device": lambda index: _set_device(index),
        "_get_device_properties": _returning(_properties()),
        "default_generators": (torch.default_generator,),
        "Stream": Stream,
        "ExternalStream": Stream,
        "Event": Event,
    }


def _keep_autograd_on_the_calling_thread() -> None:
    """Autograd starts a thread for each device at its first backward pass, which may be past.

    So none is started or used, whichever came first, and the process stays safe to fork.
    """
    with torch.inference_mode(False), torch.enable_grad():
        torch.autograd.backward(torch.zeros((), device="cpu", requires_grad=True))
    run_backward = torch.autograd.graph._engine_run_backward

    @functools.wraps(run_backward)
    def run_here(*arguments: Any, **options: Any) -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return run_backward(*arguments, **options)

    for module in (torch.autograd, torch.autograd.graph):
        vars(module)["_engine_run_backward"] = run_here


def install() -> None:
    """Raises Unavailable, having changed nothing, if the C++ part cannot be compiled."""
    backend = ctypes.CDLL(str(_cache.torch_library("device")))
    _keep_autograd_on_the_calling_thread()
    backend.opsweep_install_device()
    _torch_operators.install()
    vars(torch._C).update(_bindings())
    vars(torch.cuda).update(_cuda_module())
    vars(torch.cuda.streams).update(Stream=Stream, ExternalStream=Stream, Event=Event)
    vars(torch.cuda.graphs).update(_cuda_isCurrentStreamCapturing=_returning(False))
    setattr(torch.cuda.CUDAGraph, "__new__", _refusing("a CUDA graph of PyTorch's"))
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        setattr(torch.cuda.nvtx, name, _returning(0))
    setattr(sys.modules["torch.backends.cudnn"].m, "_init", _returning(False))
    torch.version.cuda = torch.version.cuda or "{}.{}".format(*_runtime.cuda_version())
