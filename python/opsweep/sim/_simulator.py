"""Starts the simulator in this process."""

import ctypes
import importlib.util
import os
import shutil
import threading
from dataclasses import dataclass
from typing import Any

from . import _cache, _runtime, _versions
from ._cases import case as open_case
from ._errors import EXTENSIONS_NEED_CPU_BUILD, Unavailable

ARCHITECTURES = ("sm_80", "sm_89", "sm_90")


@dataclass(frozen=True)
class Simulator:
    architecture: str
    torch_device: str  # "cuda", or "cpu" where only Triton kernels run, on CPU tensors
    limitation: str = ""  # why it is "cpu", and what to do about it

    case = staticmethod(open_case)

    def name(self, tensor: Any, label: str) -> None:
        """Findings then call its storage "x_ptr (LABEL)", where x_ptr is the kernel's parameter."""
        from . import _host_tensors

        storage = tensor.untyped_storage()
        if tensor.is_cuda:
            describe = _runtime.library().opsweep_sim_describe_tensor
            describe(storage.data_ptr(), tensor.element_size(), label.encode())
        else:
            _host_tensors.labels[storage] = label.encode()


gpu_extensions: list[str] = []  # that this process has built for a real GPU
_started: Simulator | None = None
_starting = threading.RLock()


def current() -> Simulator | None:
    """None unless it has been started. Once it has, device="cuda" in this process is no GPU."""
    return _started


def start(architecture: str | None = None) -> Simulator:
    """Makes the simulator this process's cuda device, for good. Later calls return the same one.

    Call it before anything uses torch.cuda. The architecture is sm_80 unless one is given.
    """
    global _started
    if architecture not in (None, *ARCHITECTURES):
        raise Unavailable(f"the simulator has no {architecture}; it has {', '.join(ARCHITECTURES)}")
    with _starting:
        _started = _started or _start(architecture or ARCHITECTURES[0])
    if architecture not in (None, _started.architecture):
        raise Unavailable(f"this process's simulator is already an {_started.architecture}")
    return _started


def _configure(architecture: str) -> None:
    ptxas = shutil.which("ptxas")
    device = _runtime.Device(
        int(architecture.removeprefix("sm_")),
        os.fsencode(ptxas) if ptxas else None,
        os.fsencode(_cache.folder("registers")),
    )
    _runtime.library().opsweep_sim_configure(ctypes.byref(device))


def _start(architecture: str) -> Simulator:
    if importlib.util.find_spec("torch") is None:
        raise Unavailable(
            "Python code runs on the simulator through PyTorch, which is not installed"
        )
    import torch

    _versions.require("PyTorch", torch.__version__)
    if torch.version.hip:
        raise Unavailable("the simulator cannot use a ROCm build of PyTorch")
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        raise Unavailable(
            "this process already uses a GPU; call opsweep.sim.start() before it does"
        )
    if gpu_extensions:
        raise Unavailable(f"{gpu_extensions[0]} has been built, and {EXTENSIONS_NEED_CPU_BUILD}")
    has_triton = importlib.util.find_spec("triton") is not None
    if has_triton:
        import triton

        _versions.require("Triton", triton.__version__)
        if triton.knobs.runtime.interpret:
            raise Unavailable("TRITON_INTERPRET keeps kernels off the simulator; unset it")

    from . import _host_tensors, _torch_device

    _configure(architecture)
    try:
        _torch_device.install()
        simulator = Simulator(architecture, "cuda")
    except Unavailable as error:
        _host_tensors.install(str(error))
        simulator = Simulator(architecture, "cpu", str(error))
    if has_triton:
        from . import _inductor, _triton

        _triton.install()
        _inductor.install()
    return simulator
