"""Parts of PyTorch's cuda device that have no CPU kernel for backend/host_call.hpp to run."""

from typing import Any

import torch

aten: Any = torch.ops.aten
_library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]


def _product_in(name: str, operands: int) -> Any:
    """mm(a, b, out_dtype) and its kin, which add up 16-bit products in f32."""

    def product(*arguments: Any, out: torch.Tensor | None = None, **factors: Any) -> Any:
        *tensors, dtype = arguments[: operands + 1]
        wide = (one.to(torch.promote_types(one.dtype, torch.float32)) for one in tensors)
        result = getattr(torch, name)(*wide, **factors).to(dtype)
        return result if out is None else out.resize_(result.shape).copy_(result)

    return product


def _allocate_storages() -> None:
    """UntypedStorage, which deepcopy and torch.load use, would go past the device's allocator."""
    storage: Any = torch.UntypedStorage
    create, resize = storage.__new__, storage.resize_

    def create_on_device(cls: Any, *size: Any, **options: Any) -> Any:
        if torch.device(options.get("device") or "cpu").type != "cuda":
            return create(cls, *size, **options)
        return torch.empty(size or 0, dtype=torch.uint8, device="cuda").untyped_storage()

    def resize_on_device(self: Any, size: int) -> Any:
        if self.device.type != "cuda":
            return resize(self, size)
        # It only grows, which is enough for a tensor that is given its memory back.
        torch.empty(0, dtype=torch.uint8, device="cuda").set_(self).resize_(size)
        return self

    storage.__new__, storage.resize_ = create_on_device, resize_on_device


def install() -> None:
    backward = aten._fused_rms_norm_backward.default
    kernels = {backward.name(): torch._decomp.decomposition_table[backward]}
    for name, operands in {"mm": 2, "bmm": 2, "addmm": 3, "baddbmm": 3}.items():
        kernels[f"{name}.dtype"] = kernels[f"{name}.dtype_out"] = _product_in(name, operands)
    for name, kernel in kernels.items():
        _library.impl(name, kernel, "CUDA")  # type: ignore[no-untyped-call]
    _allocate_storages()
