"""Python's buffered files. A fork copies what they hold, and a kill loses it."""

import contextlib
import functools
import gc
import io
import os
import stat
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any

_KINDS = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom


def _is_written_to_disk(file: IO[Any]) -> bool:
    """A pipe or a socket may be in use by another thread, and a flush of it may block."""
    try:
        return file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except (OSError, ValueError):  # it is closed, or has no descriptor
        return False


def _descriptors_of_files() -> Iterator[tuple[str, str, int]]:
    """With each one's path, and the mode in which it is open."""
    for link in os.scandir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if link.is_file() and not (path := os.readlink(link)).startswith("/memfd:"):
                yield link.name, path, link.stat(follow_symlinks=False).st_mode


@functools.lru_cache(maxsize=1)
def _search(_descriptors: frozenset[tuple[str, str, int]]) -> list[weakref.ref[IO[Any]]]:
    """It takes 50 ms once PyTorch is imported, so it is repeated only for other descriptors."""
    # isinstance would wake lazy proxies.
    files = [one for one in gc.get_objects() if issubclass(type(one), _KINDS)]
    return [weakref.ref(one) for one in files if _is_written_to_disk(one)]


def open_files() -> list[IO[Any]]:
    """A worker's search misses those that it inherits, since it has frozen them."""
    descriptors = frozenset(_descriptors_of_files())
    files = [reference() for reference in _search(descriptors)]
    if not all(one and _is_written_to_disk(one) for one in files):  # it may have been opened again
        _search.cache_clear()
        files = [reference() for reference in _search(descriptors)]
    return list(filter(None, files))


def flush(files: Iterable[IO[Any]]) -> None:
    for file in files:
        with contextlib.suppress(OSError, ValueError):  # its owner hears of that at its next use
            file.flush()
