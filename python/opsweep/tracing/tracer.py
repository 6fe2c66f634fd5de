"""Follows a reference as PyTorch runs it on the CPU, and builds its graph.

The results that PyTorch computes give only shapes, and the branches that the reference takes.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from .elementwise import truth
from .graph import LOWERINGS, Graph, Refusal, number
from .memory import FLOATS, Memory, converted
from .value import Value

_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "lift_fresh", "lift"}
_LOGIC = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")}
_LOGIC |= {"add": "logical_or", "mul": "logical_and"}
without_guard: Callable[[], Any] = torch._C.DisableTorchFunction


def _each(function: Callable[[torch.Tensor], Any], argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return function(argument)
    if isinstance(argument, (list, tuple)) and argument and not isinstance(argument[0], int):
        return [_each(function, one) for one in argument]
    return argument


def _shares_storage(result: Any, tensor: torch.Tensor) -> bool:
    results = result if isinstance(result, (list, tuple)) else [result]
    return all(one.untyped_storage()._cdata == tensor.untyped_storage()._cdata for one in results)


@functools.cache
def _functional(operator: Any) -> tuple[str, bool]:
    """Its name, and whether it is the form of that operator which writes to its first argument."""
    name = operator.overloadpacket.__name__
    if name in ("__irshift__", "__ilshift__"):
        return name.replace("i", "", 1), True
    in_place = name.endswith("_") and not name.endswith("__")
    return name[:-1] if in_place else name, in_place


class Tracer(TorchDispatchMode):
    def __init__(self, case_dtype: str) -> None:
        super().__init__()
        self.graph = Graph(case_dtype)
        self.memory = Memory(self.graph)
        self.refusal: Refusal | None = None  # the first, which the reference may have caught
        self._expanding: list[Any] = []

    def refuse(self, what: str) -> NoReturn:
        refusal = Refusal(what)
        self.refusal = self.refusal or refusal
        raise refusal

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        try:
            with without_guard():
                return self._dispatch(operator, list(args), dict(kwargs or {}))
        except Refusal as refusal:
            self.refusal = self.refusal or refusal
            raise

    def _dispatch(self, operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        name, in_place = _functional(operator)
        if operator.namespace != "aten":
            return self._expand(operator, getattr(operator, "impl_aten", None), args, kwargs)
        if name == "set":
            raise Refusal("uses aten.set_, which gives a tensor another storage")
        if operator.is_view or name in _VIEWS or torch.Tag.inplace_view in operator.tags:
            result = operator(*args, **kwargs)
            if _shares_storage(result, args[0]):
                return result
            return self._expand(operator, None, args, kwargs)  # as where reshape or to copies
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if name in ("_local_scalar_dense", "nonzero"):
            return self._branch_on(operator, args[0], name == "nonzero")
        if name.startswith(("index", "_index_put")) and self._has_mask(args):
            return self._expand(operator, functools.partial(_by_mask, operator), args, kwargs)
        if "out" in kwargs:
            out = kwargs.pop("out")
            with self:
                result = operator.overloadpacket(*args, **kwargs)
                return out.resize_(result.shape).copy_(result)
        if name in LOWERINGS:
            return self._lower(operator, name, in_place, args, kwargs)
        if torch.Tag.nondeterministic_seeded in operator.tags:
            raise Refusal(f"draws random numbers, with aten.{name}")
        if in_place and hasattr(torch.ops.aten, name):
            with self:
                return args[0].copy_(getattr(torch.ops.aten, name)(*args, **kwargs))
        return self._expand(operator, decomposition_table.get(operator), args, kwargs)

    @staticmethod
    def _has_mask(args: list[Any]) -> bool:
        indices = args[1] if isinstance(args[1], (list, tuple)) else ()
        return any(
            index is not None and index.dtype in (torch.bool, torch.uint8) for index in indices
        )

    def _expand(self, operator: Any, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Traces the operator's definition in other operators."""
        result = NotImplemented
        if self._expanding.count(operator) < 3:  # some definitions come round to their own operator
            self._expanding.append(operator)
            try:
                with self:
                    result = (function or operator.decompose)(*args, **kwargs)
            finally:
                self._expanding.pop()
        if result is NotImplemented:
            name = f"{operator.namespace}.{operator.overloadpacket.__name__}"
            raise Refusal(f"uses {name}, an operator that opsweep does not have")
        return result

    def _branch_on(self, operator: Any, tensor: torch.Tensor, as_truth: bool) -> Any:
        """The graph then holds only for cases in which the tensor surely has these values."""
        value = self.memory.read(tensor)
        if value.varies:
            if value.is_float and not as_truth:
                raise Refusal(
                    "takes a float out of the trace, with .item() or float(); keep it as a tensor"
                )
            seen = (tensor != 0 if as_truth else tensor).flatten().tolist()
            node = truth(self.graph, value) if as_truth else value
            self.graph.assumptions.append({"node": node.index, "values": list(map(number, seen))})
        return operator(tensor.cpu())

    def _lower(
        self, operator: Any, name: str, in_place: bool, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        g = self.graph
        tensors: list[torch.Tensor] = []

        def read(tensor: torch.Tensor) -> Value:
            tensors.append(tensor)
            return self.memory.read(tensor)

        g.dtype = "f64"  # so that a constant of that dtype is not taken for a rounded one
        values = [_each(read, one) for one in args]
        options = {key: _each(read, one) for key, one in kwargs.items()}
        if in_place:
            self.memory.write(args[0], values[0])
        result = operator(*self._runnable(name, args), **kwargs)
        results = list(result) if isinstance(result, (list, tuple)) else [result]
        present = [one for one in results if one is not None]
        g.shapes = [() if one is None else tuple(one.shape) for one in results]
        floats = (FLOATS[one.dtype] for one in (*present, *tensors) if one.dtype in FLOATS)
        g.dtype = next(floats, "f32")
        g.in_gradient = torch._C._current_graph_task_id() != -1
        is_truth = present[0].dtype == torch.bool
        if not is_truth and not present[0].is_floating_point() and not present[0].is_complex():
            limits = torch.iinfo(present[0].dtype)
            g.integers = range(limits.min, limits.max + 1)
        if name in ("sum", "mean", "prod", "cumsum", "cumprod") and kwargs.get("dtype"):
            values[0] = converted(values[0], kwargs["dtype"])
        if name in ("max", "min") and len(tensors) == 2:
            name = f"{name}imum"
        lowered = LOWERINGS[_LOGIC.get(name, name) if is_truth else name](g, *values, **options)
        # Only a conversion can give a tensor an integer that its dtype may not hold.
        converts = name in ("_to_copy", "copy", "fill", "full", "full_like", "masked_fill")
        if converts and any(one.dtype == torch.float64 for one in tensors):
            g.dtype = "f64"
        for tensor, value in zip(results, lowered if len(results) > 1 else [lowered]):
            if tensor is not None:
                shape = tensor.shape
                value = (
                    value.reshape(*shape) if value.size == tensor.numel() else value.expand(*shape)
                )
                store = self.memory.write if in_place else self.memory.bind
                store(tensor, converted(value, tensor.dtype, converts))
        if name == "native_batch_norm" and args[5]:
            for statistic in filter(torch.is_tensor, args[3:5]):
                self.memory.write(statistic, g.unknown(statistic.shape))
        return result

    @staticmethod
    def _runnable(name: str, args: list[Any]) -> list[Any]:
        """On the CPU, and with no integer divided by zero, which is not judged but would raise."""
        args = [_each(torch.Tensor.cpu, one) for one in args]
        if name in ("div", "floor_divide", "remainder", "fmod") and torch.is_tensor(args[1]):
            if not args[1].is_floating_point():
                args[1] = args[1].masked_fill(args[1] == 0, 1)
        return args


def _by_mask(operator: Any, x: torch.Tensor, indices: Sequence[Any], *rest: Any) -> Any:
    """Indexing with a mask. To set its places to one number needs no branch."""
    name, in_place = _functional(operator)
    if name != "index" and len(indices) == 1 and rest[0].numel() == 1 and not any(rest[1:2]):
        mask = indices[0].reshape(*indices[0].shape, *[1] * (x.dim() - indices[0].dim()))
        filled = torch.where(mask.bool(), rest[0].reshape(()).to(x.dtype), x)
        return x.copy_(filled) if in_place else filled
    places: list[Any] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        places += index.nonzero().unbind(1) if is_mask else [index]
    return operator(x, places, *rest)
