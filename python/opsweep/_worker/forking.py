"""Forks this process, and says whether the child can be trusted to behave as its parent would.

A child has only the thread that forked. So it waits for ever on the thread pool of JAX, of autograd
or of the user, and it cannot use a GPU that its parent has opened.
"""

import contextlib
import ctypes
import importlib
import os
import re
import sys
import threading
import traceback
import warnings
from pathlib import Path

from .. import _source

_GPU_FILES = ("/dev/nvidia", "/dev/kfd", "/dev/dxg", "/dev/dri/")
_PF_EXITING = 4
_OMP_PAUSE_SOFT = 1
_OPENMP = re.compile(r"/\S*/lib[gi]?omp[^/\s]*$", re.MULTILINE)


def has_opened_gpu() -> bool:
    files = (os.path.realpath(entry) for entry in os.scandir("/proc/self/fd"))
    return any([file.startswith(_GPU_FILES) for file in files])


def _threads() -> list[str]:
    """Their names. One that has been joined may still be listed for a moment."""
    names = []
    for task in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError):
            head, _, fields = Path(f"/proc/self/task/{task}/stat").read_text().rpartition(")")
            if not int(fields.split()[6]) & _PF_EXITING:
                names.append(head.partition("(")[2])
    return names


def _tool_threads() -> int:
    """Threads of installed Python packages, such as pytest-xdist, Jupyter and tqdm."""
    count = 0
    for thread, innermost in sys._current_frames().items():
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(innermost)]
        entry = next((file for file in reversed(files) if file != threading.__file__), "")
        count += thread != threading.get_ident() and _source.is_installed(entry)
    return count


def _settle_openmp() -> int:
    """Ends GNU OpenMP's idle threads. Counts LLVM's and Intel's, which a child starts again."""
    spare = 0
    for file in set(_OPENMP.findall(Path("/proc/self/maps").read_text(errors="replace"))):
        with contextlib.suppress(OSError, AttributeError):
            runtime = ctypes.CDLL(file, os.RTLD_NOLOAD)
            if hasattr(runtime, "__kmpc_global_num_threads"):
                spare += max(runtime["__kmpc_global_num_threads"](None) - 1, 0)
            else:
                runtime.omp_pause_resource_all(_OMP_PAUSE_SOFT)
    return spare


def fork() -> tuple[int, bool]:
    """As os.fork. The parent also learns whether the child has lost a thread that it may need."""
    harmless = 1
    if len(_threads()) > 1:
        harmless += _settle_openmp() + _tool_threads()
    ctypes.CDLL(None).fflush(None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python and JAX warn of the threads that are counted here
        pid = os.fork()
    # Counted afterwards, since OpenBLAS ends its threads for a fork.
    threads = _threads() if pid else []
    return pid, len(threads) > harmless or any("autograd" in name for name in threads)


def prepare_triton() -> None:
    """Does once what each worker's first launch would repeat, which takes a third of a second."""
    if "triton" in sys.modules:
        # They are not in every version.
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module("triton.runtime.cache").triton_key()
            importlib.import_module("triton.experimental.gluon")


def is_safe() -> bool:
    """Whether a fork of this process would be a sound worker."""
    if has_opened_gpu():
        return False
    pid, has_lost_threads = fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    return not has_lost_threads
