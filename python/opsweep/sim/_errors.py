"""What the simulator raises."""

EXTENSIONS_NEED_CPU_BUILD = (
    "a CUDA build of PyTorch ties an extension to NVIDIA's runtime, so the simulator cannot run "
    "it. Install a CPU build: conda install -c conda-forge pytorch-cpu"
)


class Unavailable(RuntimeError):
    """The simulator cannot start, or cannot do this with the PyTorch that is installed."""


class KernelError(RuntimeError):
    """A launch stopped at a fault or, outside a case, had any finding."""


class Unsimulated(RuntimeError):
    """The code needs something that the simulator lacks. It may well be correct."""
