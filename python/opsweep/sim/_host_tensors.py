"""Where PyTorch has no simulated device, Triton kernels run on copies of CPU tensors."""

import contextlib
import ctypes
import functools
import weakref
from typing import Any

import torch

from . import _cases, _runtime

POISON = 0xFF
ALIGNMENT = 16  # Triton compiles a kernel for whether each pointer is a multiple of this

labels: "weakref.WeakKeyDictionary[torch.UntypedStorage, bytes]" = weakref.WeakKeyDictionary()


class Copies(contextlib.ExitStack):
    """One launch's. Each storage is an allocation of its own, and is copied back afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self.shifts: dict[int, int] = {}  # from the host's address to the device's, by storage

    def address_of(self, tensor: torch.Tensor) -> int:
        storage = tensor.untyped_storage()
        host, size = storage.data_ptr(), storage.nbytes()
        if size == 0:
            return 0
        if host not in self.shifts:
            runtime, padding = _runtime.library(), host % ALIGNMENT
            base = runtime.opsweep_sim_allocate_tensor(padding + size)
            if base is None:
                _cases.refuse(f"a tensor of {size} bytes")
            self.callback(runtime.opsweep_sim_free_tensor, base)
            runtime.opsweep_sim_describe_tensor(base, tensor.element_size(), labels.get(storage))
            mapping = runtime.opsweep_sim_map(base + padding, size)
            ctypes.memmove(mapping.data, host, size)
            ctypes.memmove(mapping.shadow, host, size)
            runtime.opsweep_sim_note_write(base + padding, size)
            self.callback(ctypes.memmove, host, mapping.data, size)
            self.shifts[host] = base + padding - host
        return tensor.data_ptr() + self.shifts[host]


def _poisoning(make: Any) -> Any:
    @functools.wraps(make)
    def make_poisoned(*args: object, **options: object) -> Any:
        tensor = make(*args, **options)
        is_plain = type(tensor) is torch.Tensor and tensor.is_cpu and tensor.layout == torch.strided
        if is_plain and "out" not in options and not torch.compiler.is_compiling():
            tensor.untyped_storage().fill_(POISON)
        return tensor

    return make_poisoned


def install(limitation: str) -> None:
    for name in ("empty", "empty_like", "empty_strided"):
        setattr(torch, name, _poisoning(getattr(torch, name)))
    for name in ("new_empty", "new_empty_strided"):
        setattr(torch.Tensor, name, _poisoning(getattr(torch.Tensor, name)))
    vars(torch.cuda)["_lazy_init"] = lambda: _cases.refuse(f'device="cuda" here: {limitation}')
