"""What the simulator raises."""

CPU_BUILD = "conda install -c conda-forge pytorch-cpu"


class Unavailable(RuntimeError):
    """The simulator cannot start, or cannot do this with the PyTorch that is installed."""


class KernelError(RuntimeError):
    """A launch stopped at a fault or, outside a case, had any finding."""


class Unsimulated(RuntimeError):
    """The code needs something that the simulator lacks. It may well be correct."""
