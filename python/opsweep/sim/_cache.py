"""What is compiled for the simulator is kept apart from what is compiled for a GPU."""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._installation import simulator_library
from ._errors import Unavailable

SOURCES = Path(__file__).with_name("backend")


def folder(name: str) -> Path:
    """Under the folder that the opsweep program uses too."""
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    path = (given if given.is_absolute() else Path.home() / ".cache") / "opsweep" / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot make a cache folder: {error}; set XDG_CACHE_HOME") from None
    return path


def header_folder() -> Path:
    return simulator_library().parents[2] / "include"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """The system releases the lock if the process dies."""
    with open(directory / "opsweep.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def torch_library(name: str, options: Sequence[str] = ()) -> Path:
    """Compiles backend/NAME.cpp against the installed PyTorch, unless that has been done."""
    import torch

    root = Path(torch.__file__).parent
    header = header_folder() / "opsweep_sim.h"
    built = (root / "lib" / "libtorch_cpu.so").stat()
    sources = [source.read_bytes() for source in [*sorted(SOURCES.glob("*pp")), header]]
    directory = folder("torch")
    library = (
        directory / f"{name}-{digest(torch.__version__, built.st_size, built.st_mtime, sources)}.so"
    )
    if library.exists():
        return library
    draft = library.with_suffix(".draft")
    command = [
        *(os.environ.get("CXX", "c++").split()),
        *("-std=c++20", "-O1", "-shared", "-fPIC", "-w", str(SOURCES / f"{name}.cpp")),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *options,
        f"-I{header.parent}",
        # conda keeps PyTorch's headers in the environment's own folder.
        *(f"-I{root / 'include'}", f"-I{Path(sysconfig.get_path('include')).parent}"),
        *(f"-L{root / 'lib'}", "-lc10", "-ltorch_cpu", "-o", str(draft)),
    ]
    with locked(directory):
        if not library.exists():
            _compile(command, torch.__version__)
            draft.rename(library)
    return library


def _compile(command: list[str], version: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Unavailable(
            f"a simulated cuda device needs a C++ compiler, and {command[0]} does not start "
            f"({error.strerror}); install g++, or set CXX"
        ) from None
    if done.returncode != 0:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise Unavailable(
            f"{command[0]} cannot compile the simulated cuda device for PyTorch {version}: "
            + (errors[0] if errors else done.stderr.strip())
        )
