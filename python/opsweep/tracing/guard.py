"""Sees what never reaches the dispatcher: a way out of the trace, and RMS norm as a whole."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from .layers import Norm
from .memory import FLOATS, converted
from .tracer import Tracer, without_guard

_ESCAPES = {"numpy", "tolist", "data_ptr", "untyped_storage", "storage", "__array__", "__dlpack__"}
_CONSTRUCTORS = {"tensor", "as_tensor", "asarray", "new_tensor"}


class Guard(TorchFunctionMode):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def _varies(self, tensor: Any) -> bool:
        memory = self.tracer.memory
        return torch.is_tensor(tensor) and memory.knows(tensor) and memory.read(tensor).varies

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, tracer = getattr(function, "__name__", ""), self.tracer
        if name in _ESCAPES and self._varies(args[0]):
            if name == "tolist" and not args[0].is_floating_point():
                return _listed(args[0])
            tracer.refuse(f"leaves the trace, with .{name}()")
        if name in _CONSTRUCTORS:
            lists = [
                one for one in (*args, *(kwargs or {}).values()) if isinstance(one, (list, tuple))
            ]
            if any(map(self._varies, tree_leaves(lists))):
                tracer.refuse(f"leaves the trace, with torch.{name}() of tensors; use torch.stack")
        if function in (torch.rms_norm, torch.nn.functional.rms_norm):
            return _rms_norm(tracer, *args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))


def _listed(tensor: torch.Tensor) -> Any:
    """tolist(), with each element seen by the tracer."""
    return [_listed(one) for one in tensor] if tensor.dim() > 0 else tensor.item()


def _rms_norm(
    tracer: Tracer,
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: torch.Tensor | None = None,
    eps: float | None = None,
) -> Any:
    eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps if eps is None else eps
    apply: Callable[..., Any] = _RmsNorm.apply
    return apply(tracer, input, weight, torch.Size(normalized_shape), eps)


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, tracer: Tracer, x: Any, weight: Any, shape: torch.Size, eps: float
    ) -> torch.Tensor:
        with torch._C._DisableTorchDispatch():
            y = torch.rms_norm(x, shape, None if weight is None else weight.cpu(), eps)
            ctx.tracer, ctx.tensors = tracer, (x, weight)
            ctx.weight = None if weight is None else tracer.memory.read(weight)
            ctx.norm = Norm(tracer.memory.read(x), shape.numel(), eps, is_centred=False)
            tracer.graph.dtype = FLOATS[y.dtype]
            tracer.memory.bind(
                y, converted(ctx.norm.forward(ctx.weight).reshape(*y.shape), y.dtype)
            )
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> Any:
        memory = ctx.tracer.memory
        with torch._C._DisableTorchDispatch(), without_guard():
            ctx.tracer.graph.dtype = FLOATS[dy.dtype]
            gradients = [None if x is None else torch.zeros_like(x) for x in ctx.tensors]
            for tensor, value in zip(gradients, ctx.norm.backward(memory.read(dy), ctx.weight)):
                if tensor is not None:
                    memory.bind(tensor, converted(value.reshape(*tensor.shape), tensor.dtype))
        return None, *gradients, None, None
