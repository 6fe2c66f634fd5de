"""The simulator's speed and memory, and the same kernels in OpenCL on PoCL."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pyopencl as cl

from speed import machine
from speed.figures import Spread, Table, interleave, number, ratio
from speed.program import Program, timed

REPEATS = 7
SOFTMAX_WIDTH = 1024
OPENCL_WORDS = """
#define KERNEL kernel
#define GLOBAL global
#define SHARED local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD_X get_local_id(0)
#define THREAD_Y get_local_id(1)
#define BLOCK_X get_group_id(0)
#define BLOCK_Y get_group_id(1)
"""


@dataclass(frozen=True)
class Launches:
    seconds: list[float]  # one for each schedule
    tensor_bytes: float
    extra_bytes: float


def simulate(build: Path, kernel: str, size: int, threads: int = 1) -> Launches:
    parts = ("tests/hardware/run-plugin", "lib/opsweep/sim-runtime.so", "bench/simulator_bench.so")
    _, printed = timed([*(str(build / part) for part in parts), kernel, str(size), str(threads)])
    seconds, memory = ([float(word) for word in line.split()] for line in printed.splitlines())
    return Launches(seconds, *memory)


def on_simulator(build: Path, kernel: str, size: int, threads: int, _: int) -> float:
    return median(simulate(build, kernel, size, threads).seconds)


def on_pocl(queue: cl.CommandQueue, name: str, size: int) -> Callable[[int], float]:
    source = OPENCL_WORDS + Path("bench/kernels.inc").read_text()
    kernel = cl.Kernel(cl.Program(queue.context, source).build(), name)
    is_matmul = name == "matmul"
    width = size if is_matmul else SOFTMAX_WIDTH
    values = np.random.default_rng(0).uniform(-8, 8, size * width).astype(np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    tensors = [cl.Buffer(queue.context, flags, hostbuf=values) for _ in range(3 if is_matmul else 2)]
    grid, block = ((size, size), (16, 16)) if is_matmul else ((size * 256,), (256,))

    def launch() -> float:
        began = time.perf_counter()
        kernel(queue, grid, block, *tensors, np.int32(width)).wait()
        return time.perf_counter() - began

    launch()  # PoCL compiles for the block's size now
    return lambda _: median(launch() for _ in range(13))


def milliseconds(seconds: list[float]) -> Spread:
    return Spread.of(1000 * value for value in seconds)


def beside_pocl(build: Path) -> None:
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = "1"
    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    table = Table(
        f"On one core, beside {' '.join(platform.version.split()[2:4])}.",
        *("kernel", "simulator, ms", "PoCL, ms", "times PoCL's"),
    )
    queue = cl.CommandQueue(cl.Context(platform.get_devices()))
    for kernel, name in (("matmul", "matmul, 256^3"), ("softmax", "softmax, 256 x 1024")):
        ours, theirs = interleave(
            REPEATS, partial(on_simulator, build, kernel, 256, 1), on_pocl(queue, kernel, 256)
        )
        table.row(name, milliseconds(ours), milliseconds(theirs), ratio(ours, theirs))


def on_every_core(build: Path) -> None:
    cores = machine.cores()
    table = Table("One large launch.", "kernel", "1 thread, ms", f"{cores} threads, ms", "speed-up")
    for kernel, size, name in (
        ("matmul", 384, "matmul, 384^3"),
        ("softmax", 2048, "softmax, 2048 x 1024"),
    ):
        one, every = interleave(
            3, *(partial(on_simulator, build, kernel, size, threads) for threads in (1, cores))
        )
        table.row(name, milliseconds(one), milliseconds(every), ratio(one, every))


def at_two_sizes(build: Path) -> None:
    table = Table(
        "On one core.", "kernel", "elements", "million elements/s", "memory beyond the tensors"
    )
    for kernel in ("floor_mod", "reduction"):
        for millions in (1, 10):
            run = simulate(build, kernel, millions * 10**6)
            table.row(
                f"`{kernel}`",
                f"{millions} million",
                Spread.of(millions / seconds for seconds in run.seconds),
                f"{number(run.extra_bytes / 1e6)} MB, {run.extra_bytes / run.tensor_bytes:.1f} times",
            )


def measure(program: Program) -> None:
    build = Path(program.path).parents[1]
    on_every_core(build)
    with machine.one_core():
        beside_pocl(build)
        at_two_sizes(build)
