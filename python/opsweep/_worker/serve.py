"""A worker's whole life. It answers each request with a tuple whose first item is its kind."""

import ctypes
import faulthandler
import gc
import os
import resource
import signal
import socket
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import IO, Any, NoReturn

from .._caller import Caller, Case, Job
from .._libraries import DTYPES
from . import files
from .channel import Channel, SharedMemory, libc
from .errors import SentError
from .records import Records

# Makes a worker write its Python stack to its stack file.
STACK_SIGNAL = signal.SIGRTMIN + 5
_PR_SET_PDEATHSIG = 1
_DTYPES = set(DTYPES.values())
_UNBUFFERED = 2
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4

Loader = Callable[[Channel], tuple[Job, Records]]
_exit = os._exit


def serve(
    descriptors: Sequence[int], parent: int, load: Loader, inherited: Sequence[IO[Any]] = ()
) -> NoReturn:
    """For a fresh fork. It takes a socket, shared memory, stdout, stderr and a file for stacks."""
    try:
        _detach(*descriptors[2:])
        if os.getppid() == parent:
            channel = Channel(socket.socket(fileno=descriptors[0]))
            _serve(channel, SharedMemory(descriptors[1]), load, inherited)
    finally:
        _exit(1)


def _detach(stdout: int, stderr: int, stack: int) -> None:
    gc.freeze()  # the parent's garbage is not ours to finalise
    os.setpgid(0, 0)  # so that the processes that the function starts can be ended with it
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Each case then reuses the last one's pages, without page faults.
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    libc.mallopt(_M_MMAP_MAX, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    for number, (name, pipe) in enumerate({"stdout": stdout, "stderr": stderr}.items(), 1):
        os.dup2(pipe, number)
        stream = open(number, "w", 1, "utf-8", "backslashreplace", closefd=False)
        setattr(sys, name, stream)
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _UNBUFFERED, 0)

    def exit_with_stack(status: int) -> NoReturn:
        faulthandler.dump_traceback(stack, all_threads=False)
        _exit(status)

    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(STACK_SIGNAL, stack, all_threads=False)
    os._exit = exit_with_stack


def _serve(
    channel: Channel, memory: SharedMemory, load: Loader, inherited: Sequence[IO[Any]]
) -> None:
    def forward(message: Any, category: type, file: str, line: int, *_: Any) -> None:
        warning = message if isinstance(message, Warning) else category(message)
        channel.send(("warning", SentError.of(warning), file, line))

    try:
        job, records = load(channel)
        records.begin()
        caller = Caller(job, announce=lambda chosen: channel.send(("configs", chosen)))
        warnings.showwarning = forward  # type: ignore[assignment]
        channel.send(("ready", caller.library.device))
        calls = 0
        while (case := channel.receive()) is not None:
            outcome = _outcome(caller, Case(*case), memory)
            files.flush(inherited)  # the next case may crash
            channel.send(outcome)
            calls += 1
        files.flush(files.open_files())
        libc.fflush(None)
        channel.send(("records", records.additions(calls)))
    except BaseException as error:
        channel.send(("raised", SentError.of(error)))


def _outcome(caller: Caller, case: Case, memory: SharedMemory) -> tuple[Any, ...]:
    """The outputs follow the inputs in the shared memory."""
    outputs, *rest = caller.run(case, memory.view(case.size))
    sys.stdout.flush()
    sys.stderr.flush()
    places = []
    end = case.size
    for array, dtype in outputs or ():
        start, end = end, end + (array.nbytes if dtype in _DTYPES else 0)
        if end > start:
            memory.view(end)[start:end] = array.data.cast("B")
        places.append((dtype, array.shape, start, end))
    return "outcome", caller.raised and SentError.of(caller.raised), places, *rest
