import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cores() -> int:
    return len(os.sched_getaffinity(0))


def description() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"{cores()} cores of {name}, with a load of {os.getloadavg()[0]:.1f} at the start"


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this thread, and every process that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def keep_freed_memory() -> None:
    """Or glibc gives a peer's large temporaries back, and each test pays for new pages.

    The environment could say the same, but opsweep would inherit it.
    """
    trim_threshold, mmap_threshold = -1, -3
    mallopt = ctypes.CDLL(None).mallopt
    if not (mallopt(trim_threshold, 1 << 30) and mallopt(mmap_threshold, 32 << 20)):
        raise RuntimeError("mallopt refused, so the peers would not be at their best")
