"""Where the package's compiled parts are. python/CMakeLists.txt puts them beside the module."""

from pathlib import Path

from . import _native


def simulator_library() -> Path:
    """The simulator: a shared library that stands in for the CUDA runtime."""
    return Path(_native.__file__).with_name("lib") / "opsweep" / "sim-runtime.so"
