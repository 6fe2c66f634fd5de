"""The caller's handle on one worker."""

import codecs
import contextlib
import os
import select
import signal
import socket
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._autotune import Choice
from .._caller import Outcome
from .._complaints import Complaint
from .._libraries import DTYPES, carrier
from . import endings
from .channel import Channel, SharedMemory, memory_file
from .errors import SentError
from .serve import STACK_SIGNAL

TICK = 0.1  # seconds between looks at a busy worker
LONGEST_COMPILE = 1800.0
_CARRIERS = {dtype: carrier(dtype) for dtype in DTYPES.values()}
_FINISH_SECONDS = 10.0
_OUTPUT_CHARACTERS, _OUTPUT_LINES = 2048, 8


class Child(NamedTuple):
    pid: int
    waitpid: Callable[[int, int], tuple[int, int]]  # as os.waitpid, by whichever process forked it


class Ended(Exception):
    def __init__(self, complaint: Complaint) -> None:
        super().__init__(complaint.message)
        self.complaint = complaint


class Worker:
    def __init__(self, fork: Callable[[Sequence[int]], Child], memory: SharedMemory) -> None:
        """`fork` starts a process that calls `serve` with these descriptors."""
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        self.memory = memory
        stdout, stderr = os.pipe(), os.pipe()
        self.stack = memory_file()
        decoder = codecs.getincrementaldecoder("utf-8")
        self.pipes = {
            stdout[0]: ("stdout", decoder("backslashreplace")),
            stderr[0]: ("stderr", decoder("backslashreplace")),
        }
        self.child: Child | None = None
        self.status: int | None = None
        self.output = ""
        self.configs: Sequence[Choice] = ()
        self.has_run = False
        self.poller = select.poll()
        for descriptor in (*self.pipes, ours.fileno()):
            self.poller.register(descriptor, select.POLLIN)
        try:
            self.child = fork(
                [theirs.fileno(), memory.descriptor, stdout[1], stderr[1], self.stack]
            )
        except BaseException:
            self.kill()
            raise
        finally:
            theirs.close()
            os.close(stdout[1])
            os.close(stderr[1])

    def run(self, case: tuple[Any, ...], limit: float) -> tuple[Outcome, SentError | None]:
        __tracebackhide__ = True
        self.has_run, self.output, self.configs = True, "", ()
        try:
            _, error, places, complaint, *rest = self.ask(case, limit)
        except Ended as ended:
            return Outcome(None, self._with_output(ended.complaint), None, self.configs), None
        if complaint is not None:
            return Outcome(None, self._with_output(complaint), *rest), error
        outputs = [
            (np.ndarray(shape, _CARRIERS[dtype], self.memory.view(end), start), dtype)
            if dtype in _CARRIERS
            else (np.empty(0), dtype)  # the harness refuses it for its dtype alone
            for dtype, shape, start, end in places
        ]
        return Outcome(outputs, None, *rest), error

    def _with_output(self, complaint: Complaint) -> Complaint:
        lines = self.output.strip().splitlines()[-_OUTPUT_LINES:] if complaint.ends_worker else []
        return complaint._replace(output="\n".join(lines))

    def finish(self) -> Any:
        """What the function has recorded, as Records.additions gives it."""
        try:
            return self.ask(None, _FINISH_SECONDS)[1]
        except Ended:
            return []

    def ask(self, request: Any, limit: float) -> Any:
        __tracebackhide__ = True
        try:
            self.channel.send(request)
        except ConnectionError:
            pass  # the wait says how it ended
        try:
            return self.reply(limit)
        except KeyboardInterrupt:
            # The terminal does not reach its group, where a build tool may have jobs to stop.
            self._signal_group(signal.SIGINT)
            time.sleep(TICK)
            raise

    def reply(self, limit: float) -> Any:
        """Raises Ended, or what the worker raised that is no fault, such as pytest.skip()."""
        __tracebackhide__ = True
        while True:
            if not self.channel.unread and not self._poll(TICK):
                self._wait(limit)
            try:
                message = self.channel.receive()
            except ConnectionError:
                raise self._ended() from None
            if message[0] == "configs":
                self.configs = message[1]
            elif message[0] == "warning":
                warning = message[1].rebuilt()
                warnings.showwarning(warning, type(warning), *message[2:])
            elif message[0] == "raised":
                raise message[1].rebuilt()
            else:
                return message

    def _wait(self, limit: float) -> None:
        """Until there is a message. Time in a compiler does not count, and nor does a pause."""
        running = compiling = 0.0
        next_look = interval = min(limit / 2, 1.0)
        last = time.monotonic()
        while not self._poll(TICK):
            if (step := time.monotonic() - last) < TICK:
                continue
            last += step
            running += min(step, 2 * TICK)
            if self._reap(os.WNOHANG) and not self._poll(0):
                raise self._ended()  # a child of its own is holding the socket open
            if running < min(next_look, limit):
                continue
            stack = self._current_stack()
            if self._poll(0):
                return
            if endings.is_compiling(stack) and compiling < LONGEST_COMPILE:
                running, compiling = 0.0, compiling + running
            elif running >= limit:
                self._stop()
                raise Ended(endings.timeout(limit, stack))
            next_look = running + interval

    def _poll(self, seconds: float) -> bool:
        """Passes on what the worker prints, and says whether it has sent anything."""
        has_message = False
        for descriptor, _ in self.poller.poll(1000 * seconds):
            if descriptor in self.pipes:
                self._relay(descriptor)
            else:
                has_message = True
        return has_message

    def _relay(self, pipe: int) -> None:
        name, decoder = self.pipes[pipe]
        if not (data := os.read(pipe, 1 << 16)):
            self.poller.unregister(pipe)
        text = decoder.decode(data)
        self.output = (self.output + text)[-_OUTPUT_CHARACTERS:]
        print(text, end="", file=getattr(sys, name), flush=True)

    def _stack_text(self) -> str:
        return os.pread(self.stack, 1 << 16, 0).decode("unicode_escape", "replace")

    def _current_stack(self) -> str:
        assert self.child is not None
        if self.status is None:
            os.kill(self.child.pid, STACK_SIGNAL)
        for _ in range(100):
            size = os.fstat(self.stack).st_size
            time.sleep(0.005)
            if 0 < size == os.fstat(self.stack).st_size:
                break
        text = self._stack_text()
        if not self._reap(os.WNOHANG):  # or the file may say where it died
            os.ftruncate(self.stack, 0)
            os.lseek(self.stack, 0, os.SEEK_SET)
        return text

    def _reap(self, flags: int) -> bool:
        if self.child is not None and self.status is None:
            pid, status = self.child.waitpid(self.child.pid, flags)
            self.status = status if pid else None
        return self.status is not None

    def _stop(self) -> None:
        if self.child is not None and self.status is None:
            os.kill(self.child.pid, signal.SIGKILL)  # it may not have its group yet
        self._signal_group(signal.SIGKILL)
        self._reap(0)

    def _signal_group(self, number: int) -> None:
        if self.child is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, number)

    def _ended(self) -> Ended:
        # A process that is already exiting keeps its own status.
        self._stop()
        self._poll(0)
        assert self.status is not None
        return Ended(endings.death(self.status, self._stack_text()))

    def kill(self) -> None:
        with contextlib.ExitStack() as closing:
            for descriptor in (*self.pipes, self.stack):
                closing.callback(os.close, descriptor)
            closing.callback(self.channel.socket.close)
            self._stop()
