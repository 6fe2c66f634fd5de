"""Turns a reference written in PyTorch into the graph that the harness evaluates.

Nothing here computes a result or a bound. Importing this package imports PyTorch.
"""

from . import convolution, elementwise, layers, movement, reductions  # noqa: F401 (they register)
from .definition import Definition

__all__ = ["Definition"]
