"""Turns a reference written in PyTorch into the graph that the harness evaluates.

Nothing here computes a result or a bound. Importing this package imports PyTorch.
"""

# Each registers its operators.
from . import (  # noqa: F401
    activations,
    bits,
    convolution,
    elementwise,
    layers,
    movement,
    reductions,
    resampling,
)
from .definition import Definition

__all__ = ["Definition"]
