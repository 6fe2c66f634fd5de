"""Sends the builds of CUDA extensions to the simulator, and starts it for one that needs it."""

import functools
import inspect
import sys
from typing import Any

from . import _simulator
from ._errors import Unavailable


def install(builder: Any) -> None:
    """`builder` is torch.utils.cpp_extension. Code may have imported `load` from it already."""
    compile_and_load = builder._jit_compile

    @functools.wraps(compile_and_load)
    def build(*positional: object, **named: object) -> Any:
        import torch

        arguments = inspect.signature(compile_and_load).bind(*positional, **named).arguments
        if not (arguments["with_cuda"] or any(map(builder._is_cuda_file, arguments["sources"]))):
            return compile_and_load(**arguments)
        if _simulator.current() is None:
            if torch.backends.cuda.is_built() or torch.version.hip:  # type: ignore[no-untyped-call]
                return compile_and_load(**arguments)
            # A CPU build of PyTorch would refuse, so no working program is changed by this.
            print(
                f"opsweep: building {arguments['name']} for the simulator, since this PyTorch has "
                "no CUDA; call opsweep.sim.start() first to silence this",
                file=sys.stderr,
            )
        simulator = _simulator.start()
        if simulator.torch_device != "cuda":
            raise Unavailable(simulator.limitation)

        from . import _extensions

        return _extensions.build(compile_and_load, arguments, simulator.architecture)

    builder._jit_compile = build
