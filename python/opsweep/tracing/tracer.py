"""Follows a reference as PyTorch runs it on the CPU, and builds its graph.

The results that PyTorch computes give only shapes, and the branches that the reference takes. The
tracer keeps a node for the contents of each storage, so views and writes in place need no rules.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .elementwise import trunc, truth
from .graph import LOWERINGS, Graph, Refusal, Value, number
from .layers import Norm

FLOATS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"}
_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "lift_fresh", "lift"}
_MOVES = {"input", "iota", "unknown", "view", "update", "gather", "where", "argmax", "argsort"}
_LOGIC = {f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")}
_LOGIC |= {"add": "logical_or", "mul": "logical_and"}
_ESCAPES = {"numpy", "tolist", "data_ptr", "untyped_storage", "storage", "__array__", "__dlpack__"}


class Contents(NamedTuple):
    """Of a storage: its elements are `value`, where that lies as `layout` does."""

    value: Value
    layout: tuple[Any, ...]
    dtype: torch.dtype
    storage: Any  # held, so that no other takes its address


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def _each(function: Callable[[torch.Tensor], Any], argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return function(argument)
    if isinstance(argument, (list, tuple)) and argument and not isinstance(argument[0], int):
        return [_each(function, one) for one in argument]
    return argument


class Memory:
    """The node that each tensor holds."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.storages: dict[int, Contents] = {}

    def bind(self, tensor: torch.Tensor, value: Value) -> None:
        """For a tensor that is all of a new storage."""
        storage = tensor.untyped_storage()
        self.storages[storage._cdata] = Contents(value, _layout(tensor), tensor.dtype, storage)

    def knows(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage()._cdata in self.storages

    def read(self, tensor: torch.Tensor) -> Value:
        contents = self.storages.get(tensor.untyped_storage()._cdata)
        if contents is None:
            return self._constant(tensor)
        if tensor.dtype != contents.dtype:
            raise Refusal(f"reads the bits of a {contents.dtype} tensor as {tensor.dtype}")
        layout = _layout(tensor)
        return contents.value if layout == contents.layout else self._flat(contents).view(*layout)

    def write(self, tensor: torch.Tensor, value: Value) -> None:
        storage = tensor.untyped_storage()
        if not self.knows(tensor):
            whole = tensor.new_empty(0).set_(storage)
            self.bind(whole, self._constant(whole))
        contents, (_, strides, offset) = self.storages[storage._cdata], _layout(tensor)
        if _layout(tensor) != contents.layout:
            value = self._flat(contents).update(value, strides, offset)
            contents = contents._replace(layout=(value.shape, (1,), 0))
        self.storages[storage._cdata] = contents._replace(value=value)

    def _flat(self, contents: Contents) -> Value:
        value, (shape, strides, offset) = contents.value, contents.layout
        size = contents.storage.nbytes() // contents.dtype.itemsize
        if value.size == size and offset == 0 and 0 not in strides:
            order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
            return value.permute(*order).reshape(size)
        return self.graph.unknown([size], value.is_float).update(value, strides, offset)

    def _constant(self, tensor: torch.Tensor) -> Value:
        """A tensor that the reference did not compute, such as a buffer."""
        require_known_dtype(tensor.dtype)
        dtype = FLOATS.get(tensor.dtype, "i64")
        elements = tensor.detach().to("cpu", None if dtype != "i64" else torch.int64).reshape(-1)
        bits = elements.clone(memory_format=torch.contiguous_format).view(torch.uint8)
        return self.graph.node(
            "constant",
            [],
            tensor.shape,
            dtype != "i64",
            dtype,
            format=dtype,
            bits=bits.numpy().tobytes().hex(),
        )


def require_known_dtype(dtype: torch.dtype) -> None:
    if dtype not in FLOATS and dtype not in _INTEGERS:
        raise Refusal(f"uses the dtype {dtype}, which opsweep does not have")


def converted(value: Value, dtype: torch.dtype, may_grow: bool = True) -> Value:
    """As a tensor of this dtype holds it."""
    g = value.graph
    require_known_dtype(dtype)
    if dtype in FLOATS:
        name = FLOATS[dtype]
        # Arithmetic in float has its rounding already, and widening has none.
        is_wider = name == "f64" or (name == "f32" and value.stored != "f64" and g.dtype != "f64")
        return value if value.is_float and is_wider else g.cast(value, name)
    if value.node["op"] in _MOVES and not value.is_float and not may_grow:
        return value
    if dtype == torch.bool:
        return truth(g, value) if may_grow else value
    limits = torch.iinfo(dtype)
    value = trunc(g, value) if value.is_float else value
    return g.node("cast", [value], value.shape, False, numbers=(limits.min, limits.max))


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

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the wrapper that it asks for would import Dynamo, which takes a second

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        try:
            with torch._C.DisableTorchFunction():
                return self._dispatch(operator, list(args), dict(kwargs or {}))
        except Refusal as refusal:
            self.refusal = self.refusal or refusal
            raise

    def _dispatch(self, operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        name, in_place = _functional(operator)
        if operator.namespace != "aten":
            return self._expand(operator, getattr(operator, "impl_aten", None), args, kwargs)
        if operator.is_view or name in _VIEWS or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs)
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
        is_truth = present[0].dtype == torch.bool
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


class Guard(TorchFunctionMode):
    """Sees what never reaches the dispatcher: a way out of the trace, and RMS norm as a whole."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tracer = tracer

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, tracer = getattr(function, "__name__", ""), self.tracer
        if name in _ESCAPES and tracer.memory.knows(args[0]) and tracer.memory.read(args[0]).varies:
            if name == "tolist" and not args[0].is_floating_point():
                return _listed(args[0])
            refusal = Refusal(f"leaves the trace, with .{name}()")
            tracer.refusal = tracer.refusal or refusal
            raise refusal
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
    eps = torch.finfo(input.dtype).eps if eps is None else eps
    return _RmsNorm.apply(tracer, input, weight, torch.Size(normalized_shape), eps)  # type: ignore[no-untyped-call]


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
    def backward(ctx: Any, dy: torch.Tensor) -> Any:  # type: ignore[override]
        memory = ctx.tracer.memory
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            ctx.tracer.graph.dtype = FLOATS[dy.dtype]
            gradients = [None if x is None else torch.zeros_like(x) for x in ctx.tensors]
            for tensor, value in zip(gradients, ctx.norm.backward(memory.read(dy), ctx.weight)):
                if tensor is not None:
                    memory.bind(tensor, converted(value.reshape(*tensor.shape), tensor.dtype))
        return None, *gradients, None, None
