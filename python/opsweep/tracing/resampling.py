"""Adaptive pooling and linear interpolation, as a product with a matrix along each axis."""

from itertools import zip_longest

from .convolution import Sizes
from .graph import Graph, lowers
from .reductions import matmul
from .value import Value


def _averaging(g: Graph, extent: int, places: int) -> Value:
    """The weights [extent, places] of an adaptive pool along one axis."""
    position, place = g.iota(extent, 1), g.iota(places)
    start = g.apply("floor", g.apply("divide", place * extent, places))
    end = -g.apply("floor", g.apply("divide", (place + 1) * -extent, places))
    is_inside = g.apply("less_equal", start, position) * g.apply("less", position, end)
    return is_inside / (end - start)


@lowers("_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_avg_pool3d")
def adaptive_avg_pool(g: Graph, x: Value, places: Sizes) -> Value:
    for axis in range(-len(places), 0):
        x = matmul(x.swap(axis, -1), _averaging(g, x.shape[axis], places[axis])).swap(axis, -1)
    return x


@lowers("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward")
def adaptive_avg_pool_backward(g: Graph, dy: Value, x: Value) -> Value:
    for axis in (axis for axis in range(x.rank) if x.shape[axis] != dy.shape[axis]):
        weights = _averaging(g, x.shape[axis], dy.shape[axis]).swap(0, 1)
        dy = matmul(dy.swap(axis, -1), weights).swap(axis, -1)
    return dy


def _interpolating(g: Graph, extent: int, places: int, corners: bool, scale: float | None) -> Value:
    """The weights [extent, places] of linear interpolation along one axis."""
    if corners:
        source = g.iota(places) * ((extent - 1) / max(places - 1, 1))
    else:
        source = (g.iota(places) + 0.5) * (1 / scale if scale else extent / places) - 0.5
    source = g.apply("maximum", source, 0.0)

    def weight_of(position: Value | int) -> Value:
        return g.apply("maximum", 1 - g.apply("abs", source - position), 0)

    # The last element stands in for the one past it too.
    position = g.iota(extent, 1)
    return weight_of(position) + g.where(
        g.apply("equal", position, extent - 1), weight_of(extent), 0
    )


@lowers("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
def upsample(g: Graph, x: Value, places: Sizes, corners: bool, *scales: float | None) -> Value:
    for axis, scale in zip_longest(range(-len(places), 0), scales):
        weights = _interpolating(g, x.shape[axis], places[axis], corners, scale)
        x = matmul(x.swap(axis, -1), weights).swap(axis, -1)
    return x


@lowers(
    "upsample_linear1d_backward", "upsample_bilinear2d_backward", "upsample_trilinear3d_backward"
)
def upsample_backward(
    g: Graph, dy: Value, places: Sizes, shape: Sizes, corners: bool, *scales: float | None
) -> Value:
    for axis, scale in zip_longest(range(-len(places), 0), scales):
        weights = _interpolating(g, shape[axis], places[axis], corners, scale)
        dy = matmul(dy.swap(axis, -1), weights.swap(0, 1)).swap(axis, -1)
    return dy
