"""In place from `import opsweep` on, for code that needs a GPU before it starts the simulator."""

import functools
import inspect
import sys
from pathlib import Path
from typing import Any

from . import _simulator
from ._errors import EXTENSIONS_NEED_CPU_BUILD, Unavailable
from ._imports import after_import


def _divert_cuda_builds(builder: Any) -> None:
    """It changes what `load` calls, since code may have imported `load` itself already."""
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


def _explain_missing_driver(drivers: Any) -> None:
    create = drivers._create_driver

    def create_or_explain() -> Any:
        try:
            return create()
        except RuntimeError as error:
            if not str(error).startswith("0 active drivers"):
                raise
            advice = "With no GPU, call opsweep.sim.start() first, to run on the simulator."
            raise RuntimeError(f"{error} {advice}") from None

    drivers._create_driver = create_or_explain


def install() -> None:
    after_import("torch.utils.cpp_extension", _divert_cuda_builds)
    after_import("triton.runtime.driver", _explain_missing_driver)
