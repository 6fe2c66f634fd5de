"""The fork server: a fresh interpreter that has imported the slow libraries, and has run nothing.

Its forks are workers for a caller that cannot fork itself. One server lasts for all of its checks.
"""

import contextlib
import importlib
import os
import pickle
import signal
import socket
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from .. import sim
from .._caller import Job
from . import forking, settings
from .channel import Channel
from .errors import SentError
from .process import Child
from .records import Records
from .serve import serve

_SOCKET = 3
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"

is_loading = threading.Event()  # this process is a worker, and is unpickling its job


class Server:
    """The caller's handle on one. The server ends when the handle's socket is closed."""

    def __init__(self, architecture: str | None) -> None:
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        self.lock = threading.Lock()
        self.preloads: dict[str, None] = {}  # modules that are known to leave it safe to fork
        self.is_broken = False
        optimise = ["-O"] * sys.flags.optimize
        with theirs:
            self.pid = os.posix_spawn(
                sys.executable,
                [
                    sys.executable,
                    *optimise,
                    "-c",
                    _PROGRAM,
                    architecture or "",
                    *map(str, sys.path),
                ],
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), _SOCKET)],
            )
        weakref.finalize(self, _end, ours, self.pid, os.getpid())

    def _ask(self, request: Any, descriptors: Sequence[int] = ()) -> Any:
        with self.lock:
            if self.is_broken:
                raise ConnectionResetError("the fork server was interrupted")
            self.is_broken = True  # unless the answer comes, as it may not after Ctrl-C
            socket.send_fds(self.channel.socket, [b"."], descriptors, socket.MSG_NOSIGNAL)
            self.channel.send(request)
            answer = self.channel.receive()
            self.is_broken = False
        return answer

    def fork(self, descriptors: Sequence[int]) -> Child:
        return Child(self._ask(("fork", list(self.preloads)), descriptors), self._waitpid)

    def _waitpid(self, pid: int, flags: int) -> tuple[int, int]:
        try:
            pid, status = self._ask(("wait", pid, flags))
        except ConnectionError:
            return pid, signal.SIGKILL  # its workers die with it
        return pid, status


def _end(channel: socket.socket, pid: int, owner: int) -> None:
    channel.close()
    if os.getpid() == owner:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


_servers: dict[str | None, tuple[Any, Server]] = {}  # by the simulator's architecture, if any


def current(architecture: str | None) -> Server:
    """A library may read the environment as it is imported, so a change needs a new server."""
    environment = {
        item for item in os.environ.items() if item[0] not in settings.CHANGING_VARIABLES
    }
    key = os.getpid(), frozenset(environment)
    known, server = _servers.get(architecture, (None, None))
    if server is None or known != key or server.is_broken:
        server = Server(architecture)
        _servers[architecture] = key, server
    return server


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        # Unpickling imports it again if it is needed, and says what is wrong.
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def _load(channel: Channel) -> tuple[Job, Records]:
    """In the worker: the other side of Launcher._send."""
    process_settings, libraries = channel.receive()
    settings.apply_to_process(process_settings)
    missing = [module for module in libraries if module not in sys.modules]
    _import(missing)
    channel.send(("imported", bool(missing) and forking.is_safe()))
    is_loading.set()
    try:
        job, records = pickle.loads(channel.receive())()
    except Exception as error:
        channel.send(("unloadable", SentError.of(error)))
        raise
    is_loading.clear()
    return job, records


def main(architecture: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if architecture:
        with contextlib.suppress(sim.Unavailable):  # the worker tries again, and says why not
            sim.start(architecture)
    channel = Channel(socket.socket(fileno=_SOCKET))
    server = os.getpid()
    with contextlib.suppress(ConnectionError):
        while True:
            descriptors = socket.recv_fds(channel.socket, 1, 5)[1]
            kind, *arguments = channel.receive()
            if kind == "wait":
                channel.send(os.waitpid(*arguments))
                continue
            _import(*arguments)
            forking.prepare_triton()
            pid, _ = forking.fork()
            if pid == 0:
                channel.socket.close()
                serve(descriptors, server, _load)
            for descriptor in descriptors:
                os.close(descriptor)
            channel.send(pid)
