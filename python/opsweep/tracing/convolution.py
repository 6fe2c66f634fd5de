"""Convolution and pooling in any number of dimensions, as operations on a view of the windows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .graph import Graph, lowers
from .movement import add_at, flip, spread
from .reductions import matmul, rows_of
from .value import Value, row_major

Sizes = Sequence[int]


@dataclass
class Window:
    size: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes

    @staticmethod
    def of(rank: int, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1) -> "Window":
        """One number stands for every axis, and no stride means the size."""
        lists = [
            [x] if isinstance(x, int) else x for x in (size, stride or size, padding, dilation)
        ]
        return Window(*(list(x) * (rank // len(x)) for x in lists))

    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation)]

    def reach(self, places: Sizes) -> list[int]:
        """The extents that so many places of the window cover."""
        return [(n - 1) * step + span for n, step, span in zip(places, self.stride, self.spans())]

    def over(self, x: Value, places: Sizes, fill: float = 0) -> Value:
        """From x[..., *space] to [..., *places, *size]."""
        return self.over_padded(spread(x, self.padding, self.reach(places), fill), places)

    def over_padded(self, x: Value, places: Sizes) -> Value:
        first = x.rank - len(places)
        strides = row_major(x.shape)
        outer = [a * b for a, b in zip(strides[first:], self.stride)]
        inner = [a * b for a, b in zip(strides[first:], self.dilation)]
        return x.view([*x.shape[:first], *places, *self.size], [*strides[:first], *outer, *inner])


def _columns(windows: Value, groups: int) -> Value:
    """From [N, C, *places, *size] to [groups, N * places, C / groups * size]."""
    batch, channels, *rest = windows.shape
    places, size = math.prod(rest[: len(rest) // 2]), math.prod(rest[len(rest) // 2 :])
    grouped = windows.reshape(batch, groups, channels // groups, places, size)
    return grouped.permute(1, 0, 3, 2, 4).reshape(groups, batch * places, channels // groups * size)


def _filtered(windows: Value, weight: Value, bias: Value | None, groups: int) -> Value:
    batch, each = windows.shape[0], weight.shape[0] // groups
    filters = weight.reshape(groups, each, math.prod(weight.shape[1:])).swap(1, 2)
    y = matmul(_columns(windows, groups), filters, bias and bias.reshape(groups, 1, each))
    return y.reshape(groups, batch, math.prod(windows.shape[2 : weight.rank]), each).permute(
        1, 0, 3, 2
    )


def _convolved(
    x: Value, weight: Value, bias: Value | None, window: Window, groups: int, places: Sizes
) -> Value:
    return _filtered(window.over(x, places), weight, bias, groups)


def _transposed(
    x: Value, weight: Value, bias: Value | None, window: Window, groups: int, places: Sizes
) -> Value:
    """A convolution of x with zeros between its elements, so that each result is one sum."""
    inputs, each, *size = weight.shape
    weight = flip(x.graph, weight, range(2, weight.rank))
    weight = weight.reshape(groups, inputs // groups, each, *size).swap(1, 2)
    dense = Window.of(len(size), size, 1, 0, window.dilation)
    before = [span - 1 - padding for span, padding in zip(window.spans(), window.padding)]
    windows = dense.over_padded(spread(x, before, dense.reach(places), 0, window.stride), places)
    return _filtered(windows, weight.reshape(groups * each, inputs // groups, *size), bias, groups)


@lowers("convolution")
def convolution(g: Graph, x: Value, weight: Value, bias: Value | None, *rest: Any) -> Value:
    *geometry, is_transposed, _, groups = rest
    window = Window.of(x.rank - 2, weight.shape[2:], *geometry)
    apply = _transposed if is_transposed else _convolved
    return apply(x, weight, bias, window, groups, g.shapes[0][2:])


@lowers("convolution_backward")
def convolution_backward(g: Graph, dy: Value, x: Value, weight: Value, _: Any, *rest: Any) -> Any:
    *geometry, is_transposed, _, groups, _ = rest
    window = Window.of(x.rank - 2, weight.shape[2:], *geometry)
    apply = _convolved if is_transposed else _transposed
    small, large = (x, dy) if is_transposed else (dy, x)
    rows = small.swap(0, 1)
    rows = rows.reshape(groups, rows.shape[0] // groups, math.prod(rows.shape[1:]))
    return (
        apply(dy, weight, None, window, groups, x.shape[2:]),
        matmul(rows, _columns(window.over(large, small.shape[2:]), groups)),
        rows_of(dy, [0, *range(2, dy.rank)]).reduce("sum"),
    )


def _pooled(x: Value, window: Window, places: Sizes, fill: float) -> Value:
    """From x[..., *space] to [..., places, size]."""
    windows = window.over(x, places, fill)
    return windows.reshape(*x.shape[: -len(places)], math.prod(places), math.prod(window.size))


def _positions(x: Value, window: Window, places: Sizes) -> Value:
    """Of each window's elements in a plane of x. Padding has the position past the last."""
    space = x.shape[-len(places) :]
    return _pooled(x.graph.iota(*space), window, places, math.prod(space))


def _summed_back(x: Value, rank: int, positions: Value, terms: Value) -> Value:
    """Adds each term to its position in a plane of x."""
    planes, area = math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])
    shape = (planes, terms.size // max(planes, 1))
    positions = positions.expand(*terms.shape).reshape(*shape)
    sums = add_at(x.graph.full([planes, area + 1], 0), positions, terms.reshape(*shape))
    return sums.slice(1, 0, area)


def _max_pool(rank: int) -> Callable[..., Any]:
    def lower(g: Graph, x: Value, *geometry: Any) -> tuple[Value, Value]:
        window, places = Window.of(rank, *geometry[:4]), g.shapes[0][-rank:]
        windows = _pooled(x, window, places, -math.inf)
        chosen = windows.reduce("argmax")
        positions = _positions(x, window, places).expand(*windows.shape)
        position = g.along("gather", [positions, chosen], chosen.shape)
        if any(window.padding):  # which is chosen only where a window has nothing but -inf
            is_outside = g.apply("equal", windows.reduce("max"), -math.inf)
            position = g.where(is_outside, g.unknown((), False), position)
        return windows.reduce("max"), position

    return lower


def _divisors(x: Value, window: Window, places: Sizes, rest: Sequence[Any]) -> Value | int:
    counts_padding = rest[1] if len(rest) > 1 else True
    override = rest[2] if len(rest) > 2 else None
    if override is not None:
        return int(override)
    space = x.shape[-len(places) :]
    if counts_padding:
        space = tuple(extent + 2 * padding for extent, padding in zip(space, window.padding))
        window = Window.of(len(places), window.size, window.stride)
    return _pooled(x.graph.full(space, 1, False), window, places, 0).reduce("sum")


def _avg_pool(rank: int) -> Callable[..., Any]:
    def lower(g: Graph, x: Value, *geometry: Any) -> Value:
        window, places = Window.of(rank, *geometry[:3]), g.shapes[0][-rank:]
        totals = _pooled(x, window, places, 0).reduce("sum")
        return totals / _divisors(x, window, places, geometry[3:])

    return lower


def _avg_pool_backward(rank: int) -> Callable[..., Any]:
    def lower(g: Graph, dy: Value, x: Value, *geometry: Any) -> Value:
        window, places = Window.of(rank, *geometry[:3]), dy.shape[-rank:]
        positions = _positions(x, window, places)
        shares = dy.reshape(*dy.shape[:-rank], math.prod(places), 1)
        shares /= _divisors(x, window, places, geometry[3:])
        return _summed_back(x, rank, positions, shares.expand(*dy.shape[:-rank], *positions.shape))

    return lower


def _max_pool_backward(rank: int) -> Callable[..., Any]:
    return lambda g, dy, x, *rest: _summed_back(x, rank, rest[-1], dy)


for _rank in (2, 3):
    lowers(f"max_pool{_rank}d_with_indices")(_max_pool(_rank))
    lowers(f"max_pool{_rank}d_with_indices_backward")(_max_pool_backward(_rank))
    lowers(f"avg_pool{_rank}d")(_avg_pool(_rank))
    lowers(f"avg_pool{_rank}d_backward")(_avg_pool_backward(_rank))
