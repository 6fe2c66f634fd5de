"""Makes `load` and `load_inline` build a CUDA extension for the simulator, and keep its PTX."""

import ctypes
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.utils.cpp_extension

from . import _cache, _cases, _cuda_source, _runtime
from ._errors import CPU_BUILD, Unavailable

builder: Any = torch.utils.cpp_extension

_TARGET_FLAG = re.compile(
    r"(?<!\S)--?(arch|code|gencode|gpu-architecture|gpu-code|generate-code)[= ]\s*\S+"
)
# A CPU build lacks the header that CMake writes for a CUDA build.
_NO_CONFIGURED_HEADER = "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"
_INTERMEDIATES = ("*.ii", "*.cudafe1.*", "*.fatbin*")  # of --keep, which are tens of megabytes

_loaded: set[Path] = set()


def _toolkit_headers() -> Path:
    builder.CUDA_HOME = home = builder.CUDA_HOME or builder._find_cuda_home()
    patterns = ("include/cuda_runtime_api.h", "targets/*/include/cuda_runtime_api.h")
    headers = [header for pattern in patterns if home for header in Path(home).glob(pattern)]
    major = _runtime.cuda_version()[0]
    if not headers:
        raise Unavailable(f"a CUDA extension needs nvcc {major}: put it in PATH, or set CUDA_HOME")
    if not re.search(rf"#define CUDART_VERSION\s+{major}\d{{3}}\b", headers[0].read_text()):
        raise Unavailable(f"this simulator runs extensions of CUDA {major}, and {home} is another")
    return headers[0].parent


def _script_that_inlines() -> Path | None:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code is not builder.load_inline.__code__:
        frame = frame.f_back
    return Path(frame.f_back.f_code.co_filename).absolute() if frame else None


def _hand_over_ptx(directory: Path, sources: list[Path], flags: str, script: Path | None) -> None:
    limit = re.search(r"maxrregcount[= ](\d+)", flags)
    for source in sources:
        if builder._is_cuda_file(str(source)):
            ptx = (directory / f"{source.stem}.ptx").read_bytes()
            notes = _cuda_source.parameter_notes(ptx)
            notes["ptxas"] = f"--maxrregcount={limit[1]}" if limit else ""
            _runtime.add_ptx(
                _cuda_source.point_at_script(ptx, source, script) if script else ptx, notes
            )


def build(compile_and_load: Any, arguments: dict[str, Any], architecture: str) -> Any:
    """Calls PyTorch's `_jit_compile` with its arguments changed."""
    if (Path(torch.__file__).with_name("lib") / "libc10_cuda.so").exists():
        raise Unavailable(
            "a CUDA build of PyTorch ties extensions to NVIDIA's runtime, so the simulator cannot "
            f"run them. Install a CPU build: {CPU_BUILD}"
        )
    headers = _toolkit_headers()
    common = [_NO_CONFIGURED_HEADER, f"-I{headers}"]
    ctypes.CDLL(str(_cache.torch_library("extension_support", common)), os.RTLD_GLOBAL)

    target = architecture.replace("sm_", "compute_")
    flags = _TARGET_FLAG.sub("", " ".join(arguments["extra_cuda_cflags"] or []))
    script = _script_that_inlines()
    sources = [Path(source).absolute() for source in arguments["sources"]]
    # load_inline reuses a folder for any code of the same name, so its files are told by content.
    identity = [source.read_bytes() for source in sources] if script else sources
    key = _cache.digest(torch.__file__, torch.__version__, target, flags, identity)
    directory = _cache.folder(f"extensions/{arguments['name']}-{key}")
    arguments |= {
        "build_directory": str(directory),
        "extra_cflags": [*map(shlex.quote, common), *(arguments["extra_cflags"] or [])],
        "extra_cuda_cflags": [
            *(
                _NO_CONFIGURED_HEADER,
                f"-gencode=arch={target},code={target}",
                "--keep",
                "-lineinfo",
            ),
            # PyTorch tells whether a standard is given by the start of each flag.
            *re.split(r"\s+(?=-std=)", flags),
        ],
        "extra_ldflags": [
            *(shlex.quote(f"-L{Path(builder.CUDA_HOME, name)}") for name in ("lib64", "lib")),
            *(arguments["extra_ldflags"] or []),
        ],
    }
    link_flags, import_library = builder._prepare_ldflags, builder._import_module_from_library

    def link_without_cuda(flags: list[str], _with_cuda: bool, *rest: object) -> Any:
        return link_flags(flags, False, *rest)

    def import_with_ptx(name: str, *rest: object) -> Any:
        try:
            extension = import_library(name, *rest)
        except (ImportError, OSError) as error:
            missing = re.search(
                r"undefined symbol: (\S*(cu|CUDA)\S*)", f"{error} {error.__cause__}"
            )
            if missing:
                _cases.refuse(f"the extension {name}, which calls {missing[1]}")
            raise
        if directory / name not in _loaded:
            _loaded.add(directory / name)
            _hand_over_ptx(directory, sources, flags, script)
        return extension

    changes: dict[str, Any] = {
        "_prepare_ldflags": link_without_cuda,
        "_import_module_from_library": import_with_ptx,
    }
    with _cache.locked(directory), mock.patch.multiple(builder, **changes):
        # PyTorch's own lock outlives a process that is killed, and then stops every later build.
        (directory / "lock").unlink(missing_ok=True)
        if script:
            arguments["extra_include_paths"] = [
                *(arguments["extra_include_paths"] or []),
                str(sources[0].parent),
            ]
            for source in sources:
                if not (directory / source.name).exists():
                    shutil.copy(source, directory)
            sources = [directory / source.name for source in sources]
        extension = compile_and_load(**arguments | {"sources": list(map(str, sources))})
        for pattern in _INTERMEDIATES:
            for file in directory.glob(pattern):
                file.unlink()
    return extension
