"""ATen's operators that make, copy, join or index tensors. A view needs no lowering."""

import math
from collections.abc import Sequence
from typing import Any

from .graph import Graph, Refusal, lowers
from .value import Operand, Value, broadcast, row_major

lowers("clone", "_to_copy", "lift_fresh_copy", "alias_copy")(lambda g, x, **_: x)
lowers("copy")(lambda g, to, x, *_: g.constant(x).expand(*to.shape))
lowers("scalar_tensor")(lambda g, value, **_: g.constant(value))
lowers("fill", "full_like")(lambda g, x, value, **_: g.constant(value).expand(*x.shape))
lowers("full")(lambda g, shape, value, **_: g.constant(value).expand(*shape))
lowers("new_full")(lambda g, x, shape, value, **_: g.constant(value).expand(*shape))
lowers("zero", "zeros", "zeros_like", "new_zeros", "_efficientzerotensor")(
    lambda g, *_, **__: g.full(g.shapes[0], 0, False)
)
lowers("ones", "ones_like", "new_ones")(lambda g, *_, **__: g.full(g.shapes[0], 1, False))
lowers("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")(
    lambda g, *_, **__: g.unknown(g.shapes[0], False)
)


@lowers("arange")
def arange(g: Graph, *limits: float, **_: Any) -> Value:
    start = limits[0] if len(limits) > 1 else 0
    steps = g.iota(*g.shapes[0]) * (limits[2] if len(limits) > 2 else 1)
    return steps + start if start != 0 else steps


@lowers("cat")
def concatenate(g: Graph, parts: Sequence[Value], dim: int = 0) -> Value:
    parts = g.alike([part for part in parts if part.size > 0] or parts[:1])
    shape = g.shapes[0]
    whole, strides, start = g.unknown(shape, parts[0].is_float), row_major(shape), 0
    for part in parts if whole.size > 0 else ():
        whole = whole.update(part, strides, start * strides[dim])
        start += part.shape[dim]
    return whole


@lowers("flip")
def flip(g: Graph, x: Value, dims: Sequence[int]) -> Value:
    for axis in dims if x.rank > 0 and x.size > 0 else ():
        x = x.slice(axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


def spread(
    x: Value,
    before: Sequence[int],
    shape: Sequence[int],
    fill: Operand = 0,
    steps: Sequence[int] | None = None,
) -> Value:
    """Lays x's last axes into ones of this shape, `steps` apart. What sticks out is cut off."""
    first = x.rank - len(shape)
    whole = (*x.shape[:first], *shape)
    steps = steps or [1] * len(shape)
    if whole == x.shape and not any(before) and max(steps, default=1) == 1:
        return x
    strides, offset = list(row_major(whole)), 0
    for axis, start, step in zip(range(first, x.rank), before, steps):
        skipped = max(-(start // step), 0)
        count = min(x.shape[axis], -((start - whole[axis]) // step)) - skipped
        x = x.slice(axis, skipped, max(count, 0))
        offset += (start + skipped * step) * strides[axis]
        strides[axis] *= step
    return x.graph.full(whole, fill, x.is_float).update(x, strides, offset)


@lowers("constant_pad_nd")
def pad(g: Graph, x: Value, amounts: Sequence[int], value: float = 0) -> Value:
    before = amounts[-2::-2]
    return spread(x, before, g.shapes[0][x.rank - len(before) :], value)


@lowers("slice_scatter")
def slice_scatter(
    g: Graph,
    x: Value,
    part: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    first = slice(start, end, step).indices(x.shape[dim])[0]
    strides = list(row_major(x.shape))
    offset = first * strides[dim]
    strides[dim] *= step
    return x.update(part, strides, offset)


@lowers("select_scatter")
def select_scatter(g: Graph, x: Value, part: Value, dim: int, index: int) -> Value:
    strides = list(row_major(x.shape))
    offset = index % x.shape[dim] * strides.pop(dim)
    return x.update(part, strides, offset)


def _in_rows(x: Value, index: Value, dim: int) -> Value:
    """The part of x that the index meets, with that axis last."""
    for axis, extent in enumerate(index.shape):
        if axis != dim % x.rank:
            x = x.slice(axis, 0, extent)
    return x.swap(dim, -1)


def _with_an_axis(x: Value) -> Value:
    return x.reshape(1) if x.rank == 0 else x


@lowers("gather")
def gather(g: Graph, x: Value, dim: int, index: Value, **_: Any) -> Value:
    x, index = _with_an_axis(x), _with_an_axis(index)
    rows = index.swap(dim, -1)
    return g.along("gather", [_in_rows(x, index, dim), rows], rows.shape).swap(dim, -1)


def add_at(rows: Value, index: Value, terms: Value) -> Value:
    rows, terms = rows.graph.alike([rows, terms])
    return rows.graph.along("scatter_add", [rows, index.expand(*terms.shape), terms], rows.shape)


def put_at(rows: Value, index: Value, new: Value) -> Value:
    """Where several elements go to one place, any may win, so that place is not judged."""
    g = rows.graph
    hits = add_at(g.full(rows.shape, 0, False), index, g.full(new.shape, 1, False))
    placed = add_at(g.full(rows.shape, 0, new.is_float), index, new)
    placed = g.where(g.apply("less", 1, hits), g.unknown((), new.is_float), placed)
    return g.where(g.apply("less", 0, hits), placed, rows)


def _scatter(g: Graph, x: Value, dim: int, index: Value, source: Operand, adds: bool) -> Value:
    x, index = _with_an_axis(x), _with_an_axis(index)
    terms = g.constant(source, x.is_float)
    for axis, extent in enumerate(index.shape if terms.rank > 0 else ()):
        terms = terms.slice(axis, 0, extent)
    terms = terms.expand(*index.shape).swap(dim, -1)
    part = (add_at if adds else put_at)(_in_rows(x, index, dim), index.swap(dim, -1), terms)
    part = part.swap(dim, -1)
    return part if part.shape == x.shape else x.update(part, row_major(x.shape), 0)


lowers("scatter_add")(lambda g, x, dim, index, source: _scatter(g, x, dim, index, source, True))


@lowers("scatter")
def scatter(g: Graph, x: Value, dim: int, index: Value, source: Operand, reduce: str = "") -> Value:
    if reduce not in ("", "add"):
        raise Refusal(f"uses aten.scatter with reduce={reduce!r}, which opsweep does not have")
    return _scatter(g, x, dim, index, source, reduce == "add")


class _Indexing:
    """x[indices], as one index along the last axis of a matrix."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        g = x.graph
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        others = [axis for axis in range(x.rank) if axis not in given]
        self.order = [*others, *given]
        self.moved = x.permute(*self.order)
        self.others = self.moved.shape[: len(others)]
        self.taken = broadcast(*(index.shape for index in given.values()))
        place = g.constant(0)
        for axis, index in given.items():
            place = place * x.shape[axis] + g.where(g.apply("less", index, 0), x.shape[axis], 0)
            place += index
        self.rows = self.moved.reshape(math.prod(self.others), math.prod(x.shape[a] for a in given))
        self.index = place.reshape(place.size).expand(self.rows.shape[0], place.size)
        # The indices' axes take the place of those that they index, if those are neighbours.
        first = min(given) if max(given) - min(given) < len(given) else 0
        count, end = len(others), len(others) + len(self.taken)
        self.result_order = [*range(first), *range(count, end), *range(first, count)]

    def read(self) -> Value:
        taken = self.rows.graph.along("gather", [self.rows, self.index], self.index.shape)
        return taken.reshape(*self.others, *self.taken).permute(*self.result_order)

    def write(self, new: Value, adds: bool) -> Value:
        shape = (*self.others, *self.taken)
        new = new.reshape(*new.shape[max(new.rank - len(shape), 0) :])
        new = new.expand(*(shape[axis] for axis in self.result_order))
        new = new.permute(*_inverse(self.result_order)).reshape(*self.index.shape)
        rows = (add_at if adds else put_at)(self.rows, self.index, new)
        return rows.reshape(*self.moved.shape).permute(*_inverse(self.order))


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _along(x: Value, dim: int, index: Value) -> _Indexing:
    x = _with_an_axis(x)
    return _Indexing(x, [*[None] * (dim % x.rank), _with_an_axis(index)])


lowers("index", "_unsafe_index")(lambda g, x, indices: _Indexing(x, indices).read())
lowers("embedding")(lambda g, table, index, *_: _Indexing(table, [index]).read())
lowers("index_select")(lambda g, x, dim, index: _along(x, dim, index).read())
lowers("index_copy")(lambda g, x, dim, index, new: _along(x, dim, index).write(new, False))
lowers("index_add")(
    lambda g, x, dim, index, new, alpha=1: _along(x, dim, index).write(new * alpha, True)
)
lowers("index_put", "_unsafe_index_put", "_index_put_impl")(
    lambda g, x, indices, new, accumulate=False, *_: _Indexing(x, indices).write(new, accumulate)
)
