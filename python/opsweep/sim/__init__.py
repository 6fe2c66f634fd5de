"""Runs unmodified PyTorch code, with its Triton kernels and CUDA extensions, on the simulator.

    simulator = opsweep.sim.start()
    with simulator.case(schedule=3) as observed:
        y = function(x.to(simulator.torch_device)).cpu()
    for finding in observed.faults:
        print(finding)

Importing this does not import PyTorch.
"""

from . import _hooks
from ._errors import KernelError, Unavailable, Unsimulated
from ._findings import Coverage, Finding, Observed
from ._simulator import Simulator, current, start

__all__ = [
    "Coverage",
    "Finding",
    "KernelError",
    "Observed",
    "Simulator",
    "Unavailable",
    "Unsimulated",
    "current",
    "start",
]

_hooks.install()
