"""Sends the builds of CUDA extensions to the simulator, and starts it for one that needs it."""

import functools
import inspect
import sys
from pathlib import Path
from typing import Any

from . import _simulator
from ._errors import EXTENSIONS_NEED_CPU_BUILD, Unavailable


def install(builder: Any) -> None:
    """`builder` is torch.utils.cpp_extension. Code may have imported `load` from it already."""
    compile_and_load = builder._jit_compile

    @functools.wraps(compile_and_load)
    def build(*positional: object, **named: object) -> Any:
        import torch

        arguments = inspect.signature(compile_and_load).bind(*positional, **named).arguments
        if not (arguments["with_cuda"] or any(map(builder._is_cuda_file, arguments["sources"]))):
            return compile_and_load(**arguments)
        # The simulator changes what torch.version and torch.backends say of this.
        has_gpu_code = any(Path(torch.__file__).with_name("lib").glob("libc10_*.so"))
        if _simulator.current() is None:
            if has_gpu_code:
                _simulator.gpu_extensions.append(arguments["name"])
                return compile_and_load(**arguments)
            # A CPU build of PyTorch would refuse, so this changes no program that works.
            print(
                f"opsweep: building {arguments['name']} for the simulator, since this PyTorch has "
                "no CUDA; call opsweep.sim.start() first to silence this",
                file=sys.stderr,
            )
        if has_gpu_code:
            raise Unavailable(EXTENSIONS_NEED_CPU_BUILD)
        simulator = _simulator.start()
        if simulator.torch_device != "cuda":
            raise Unavailable(simulator.limitation)

        from ._extensions import Build

        return Build(arguments, simulator.architecture).run(compile_and_load)

    builder._jit_compile = build
