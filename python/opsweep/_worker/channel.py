"""What joins two processes: a socket for messages, and shared memory for arrays."""

import ctypes
import mmap
import os
import pickle
import socket
from typing import Any

_HEADER_BYTES = 8
_MFD_CLOEXEC = 1

libc = ctypes.CDLL(None, use_errno=True)


class Channel:
    """`send` and `receive` raise ConnectionError once the other process has ended."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        end.setblocking(True)
        self.unread = b""

    def send(self, message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        header = len(data).to_bytes(_HEADER_BYTES, "little")
        self.socket.sendall(header + data, socket.MSG_NOSIGNAL)

    def receive(self) -> Any:
        data = self._at_least(self.unread or self.socket.recv(4096), _HEADER_BYTES)
        end = _HEADER_BYTES + int.from_bytes(data[:_HEADER_BYTES], "little")
        data = self._at_least(data, end)
        self.unread = data[end:]
        return pickle.loads(data[_HEADER_BYTES:end])

    def _at_least(self, data: bytes, size: int) -> bytes:
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data), socket.MSG_WAITALL)):
                raise ConnectionResetError("the other process has ended")
            data += more
        return data


def memory_file() -> int:
    """As os.memfd_create, which conda's Python lacks."""
    descriptor: int = libc.memfd_create(b"opsweep", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class SharedMemory:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.mapped = memoryview(b"")

    def view(self, size: int) -> memoryview:
        """Of at least this size. Earlier views stay valid, and show the same bytes."""
        if size > len(self.mapped):
            size = max(2 * size, 1 << 24)  # pages cost nothing until they are touched
            if os.fstat(self.descriptor).st_size < size:
                os.ftruncate(self.descriptor, size)
            self.mapped = memoryview(mmap.mmap(self.descriptor, size))
        return self.mapped
