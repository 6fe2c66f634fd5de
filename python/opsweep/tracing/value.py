"""A node's tensor, with the arithmetic and the views that lowerings are written in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    from .graph import Graph

Shape = tuple[int, ...]
Node = dict[str, Any]
Operand = Union["Value", float]


def row_major(shape: Sequence[int]) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def broadcast(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if extent != 1:
                result[axis] = extent
    return tuple(result)


@dataclass(eq=False, slots=True)
class Value:
    """A node's tensor. Its operators add nodes, and broadcast."""

    graph: "Graph"
    index: int
    shape: Shape
    is_float: bool
    varies: bool  # it depends on an input
    stored: str = ""  # a dtype that a kernel has already been allowed to round it to

    @property
    def node(self) -> Node:
        return self.graph.nodes[self.index]

    @property
    def operands(self) -> list["Value"]:
        return [self.graph.values[index] for index in self.node.get("of", ())]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __add__(self, other: Operand) -> "Value":
        return self.graph.add((1, self), (1, other))

    def __sub__(self, other: Operand) -> "Value":
        return self.graph.add((1, self), (-1, other))

    def __rsub__(self, other: Operand) -> "Value":
        return self.graph.add((1, other), (-1, self))

    def __neg__(self) -> "Value":
        return self.graph.add((-1, self))

    def __mul__(self, other: Operand) -> "Value":
        return self.graph.multiply(self, other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.graph.apply("divide", self, other, is_float=True)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.graph.apply("divide", other, self, is_float=True)

    __radd__ = __add__
    __rmul__ = __mul__

    def _layout(self) -> tuple["Value", list[int], int]:
        """What it is a view of, so that a view of a view is one node."""
        if self.node["op"] == "view":
            return self.operands[0], list(self.node["strides"]), self.node["offset"]
        return self, list(row_major(self.shape)), 0

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> "Value":
        """Over its own elements, in row-major order."""
        strides = tuple(0 if extent == 1 else stride for extent, stride in zip(shape, strides))
        base, own, start = self._layout()
        if not self._is_row_major(own):
            base, start = self, 0
        if tuple(shape) == base.shape and start + offset == 0 and base._is_row_major(strides):
            return base
        return self.graph.moved("view", [base], shape, strides=strides, offset=start + offset)

    def _is_row_major(self, strides: Sequence[int]) -> bool:
        plain = row_major(self.shape)
        return all(n == 1 or a == b for n, a, b in zip(self.shape, strides, plain))

    def reshape(self, *shape: int) -> "Value":
        return self if shape == self.shape else self.view(shape, row_major(shape))

    def permute(self, *axes: int) -> "Value":
        base, strides, offset = self._layout()
        return base.view([self.shape[a] for a in axes], [strides[a] for a in axes], offset)

    def swap(self, first: int, second: int) -> "Value":
        axes = list(range(self.rank))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(*axes)

    def expand(self, *shape: int) -> "Value":
        base, strides, offset = self._layout()
        strides = [0 if extent == 1 else stride for extent, stride in zip(self.shape, strides)]
        return base.view(shape, [0] * (len(shape) - self.rank) + strides, offset)

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> "Value":
        base, strides, offset = self._layout()
        shape = list(self.shape)
        offset += start * strides[axis]
        shape[axis], strides[axis] = count, strides[axis] * step
        return base.view(shape, strides, offset)

    def update(self, part: "Value", strides: Sequence[int], offset: int) -> "Value":
        strides = tuple(0 if extent == 1 else stride for extent, stride in zip(part.shape, strides))
        return self.graph.moved("update", [self, part], self.shape, strides=strides, offset=offset)

    def reduce(self, operation: str) -> "Value":
        """Along the last axis, which is left with one element."""
        return self.graph.along(operation, [self], (*self.shape[:-1], 1))
