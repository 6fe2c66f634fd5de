"""Starts a function's workers, by a fork of the caller or else of the fork server."""

import functools
import os
from collections.abc import Sequence
from typing import IO, Any

from .._caller import Job
from .._complaints import summary
from .._libraries import Device
from . import files, forking, server, settings
from .channel import Channel, SharedMemory
from .pickling import CannotSend, Parcel, pack
from .process import LONGEST_COMPILE, Child, Ended, Worker
from .records import Records
from .serve import serve


class Launcher:
    def __init__(self, job: Job, records: Records, memory: SharedMemory) -> None:
        self.memory = memory
        self.job = job
        self.records = records
        self.can_fork = True
        self.parcel: Parcel | None = None
        self.environment: dict[str, str] = {}

    def block_launches(self) -> None:
        """From the next worker on, a CUDA error is raised at the line that launched the kernel."""
        self.environment["CUDA_LAUNCH_BLOCKING"] = "1"

    def start(self) -> tuple[Worker, Device]:
        """Raises CannotSend, or what the job's library says of its device."""
        __tracebackhide__ = True
        if server.is_loading.is_set():  # or each worker would start another, without end
            raise RuntimeError("a module that it needs makes a check as it is imported")
        worker = None
        try:
            if self.can_fork and not forking.has_opened_gpu():
                worker = Worker(self._fork, self.memory)
                if self.can_fork:
                    return worker, worker.ask("go on", LONGEST_COMPILE)[1]
                worker.kill()
                worker = None
            self.parcel = self.parcel or pack(self.job, self.records)
            source = server.current(self.job.architecture)
            source.preloads[self.job.library] = None
            worker = Worker(source.fork, self.memory)
            return worker, self._send(self.parcel, worker, source)
        except BaseException as error:
            if worker is not None:
                worker.kill()
            if isinstance(error, (Ended, ConnectionError)):
                raise RuntimeError(f"opsweep's worker did not start: {error}") from None
            raise

    @functools.cached_property
    def _open_files(self) -> list[IO[Any]]:
        return files.open_files()

    def _fork(self, descriptors: Sequence[int]) -> Child:
        if self.job.architecture or self.job.device not in (None, "cpu"):
            forking.prepare_triton()
        files.flush(self._open_files)
        parent = os.getpid()
        pid, has_lost_threads = forking.fork()
        if pid == 0:
            serve(descriptors, parent, self._inherit, self._open_files)
        self.can_fork = not has_lost_threads
        return Child(pid, os.waitpid)

    def _inherit(self, channel: Channel) -> tuple[Job, Records]:
        channel.receive()  # the parent has found the fork to be sound
        os.environ.update(self.environment)
        return self.job, self.records

    def _send(self, parcel: Parcel, worker: Worker, source: server.Server) -> Device:
        process = settings.of_process(self.environment)
        if worker.ask((process, parcel.libraries), LONGEST_COMPILE)[1]:
            source.preloads |= dict.fromkeys(parcel.libraries)
        kind, answer = worker.ask(parcel.data, LONGEST_COMPILE)
        if kind == "unloadable":
            raise CannotSend(f"a worker could not load it ({summary(answer.rebuilt())})")
        device: Device = answer
        return device
