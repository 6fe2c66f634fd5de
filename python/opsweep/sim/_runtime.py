"""The stand-in CUDA runtime, through ctypes. The structures mirror opsweep_sim.h."""

import ctypes
import functools
import os
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_size_t, c_uint, c_uint64
from ctypes import c_void_p as c_pointer
from typing import Any

from .._installation import simulator_library
from ._errors import Unavailable
from ._findings import Coverage, Finding, Line, Mutant


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Line(Structure):
    _fields_ = [("file", c_char_p), ("line", c_int)]


class _Finding(Structure):
    _fields_ = [
        *_fields(c_char_p, "kind message kernel"),
        *_fields(_Line, "source other"),
        ("callers", POINTER(_Line)),
        ("caller_count", c_size_t),
        ("other_callers", POINTER(_Line)),
        ("other_caller_count", c_size_t),
        ("spoils_values", c_int),
    ]


class _Kernel(Structure):
    _fields_ = [
        ("id", c_pointer),
        ("name", c_char_p),
        ("lines", POINTER(_Line)),
        ("line_count", c_size_t),
        ("reached", POINTER(ctypes.c_ubyte)),
    ]


class _Mutant(Structure):
    _fields_ = [("id", c_uint64), ("source", _Line), ("change", c_char_p), ("reached", c_int)]


class Case(Structure):
    _fields_ = [
        *_fields(c_uint64, "schedule step_budget"),
        *_fields(c_int, "fuse garbage"),
        *_fields(c_pointer, "stream regions"),
        ("region_count", c_size_t),
        *_fields(c_pointer, "on_finding context"),
        ("threads", c_uint),
        ("keep_findings", c_int),
        ("mutant", c_uint64),
        ("trace_non_finite", c_int),
    ]


class Device(Structure):
    _fields_ = [
        ("architecture", c_int),
        *_fields(c_char_p, "ptxas cache_folder"),
        ("on_ptxas", c_pointer),
    ]


class Mapping(Structure):
    _fields_ = [*_fields(c_pointer, "data shadow"), ("has_garbage", c_int)]


class Dim3(Structure):
    _fields_ = _fields(c_uint, "x y z")


_FindingSink = CFUNCTYPE(None, POINTER(_Finding), c_pointer)
_MutantSink = CFUNCTYPE(None, POINTER(_Mutant), c_pointer)
_KernelSink = CFUNCTYPE(None, POINTER(_Kernel), c_pointer)


class _Observer(Structure):
    _fields_ = [("on_kernel", _KernelSink), *_fields(c_pointer, "on_comparison context")]


_LAUNCH = (c_int, c_pointer, Dim3, Dim3, c_pointer, c_size_t, c_pointer)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the parameters
    "opsweep_sim_add_ptx": (None, c_char_p, c_size_t),
    "opsweep_sim_finish": (c_char_p,),
    "opsweep_sim_count_launches": (c_uint64,),
    "opsweep_sim_allocate_tensor": (c_pointer, c_size_t),
    "opsweep_sim_free_tensor": (None, c_pointer),
    "opsweep_sim_describe_tensor": (None, c_pointer, c_size_t, c_char_p),
    "opsweep_sim_list_mutants": (None, c_pointer, _MutantSink, c_pointer),
    "opsweep_sim_explain": (None, c_pointer),
    "opsweep_sim_note_write": (None, c_pointer, c_size_t),
    "opsweep_sim_map": (Mapping, c_pointer, c_size_t),
    "__cudaRegisterFatBinary": (c_pointer, c_pointer),
    "__cudaRegisterFunction": (None, *[c_pointer] * 3, c_char_p, c_int, *[c_pointer] * 5),
    "cudaFuncSetAttribute": (c_int, c_pointer, c_int, c_int),
    "cudaGetErrorString": (c_char_p, c_int),
    "cudaLaunchKernel": _LAUNCH,
    "cudaLaunchCooperativeKernel": _LAUNCH,
}

# Values of cudaDeviceAttr.
_ATTRIBUTES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "shared_memory_per_block_optin": 97,
}

_texts: list[bytes] = []  # the runtime reads PTX in place


@functools.cache
def library() -> ctypes.CDLL:
    """Import torch first: a CUDA build would take this for the runtime that it needs."""
    try:
        runtime = ctypes.CDLL(str(simulator_library()), os.RTLD_GLOBAL)
    except OSError as error:
        raise Unavailable(f"this installation of opsweep has no simulator: {error}") from None
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(runtime, name)
        function.restype, function.argtypes = result, parameters
    return runtime


def _read_int(function: Any, *arguments: int) -> int:
    value = c_int()
    if error := function(ctypes.byref(value), *arguments):
        raise Unavailable(library().cudaGetErrorString(error).decode())
    return value.value


def properties() -> dict[str, int]:
    """The device's limits, by PyTorch's names for them."""
    read = library().cudaDeviceGetAttribute
    return {name: _read_int(read, attribute, 0) for name, attribute in _ATTRIBUTES.items()}


def cuda_version() -> tuple[int, int]:
    major, rest = divmod(_read_int(library().cudaRuntimeGetVersion), 1000)
    return major, rest // 10


def memory_info() -> tuple[int, int]:
    free, total = c_size_t(), c_size_t()
    library().cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


def with_notes(ptx: bytes, notes: dict[str, str]) -> bytes:
    return ptx + "".join(f"\n// opsweep {key}: {notes[key]}" for key in notes).encode() + b"\n"


def add_ptx(ptx: bytes) -> None:
    _texts.append(ptx)
    library().opsweep_sim_add_ptx(ptx, len(ptx))


def _line(line: _Line) -> Line:
    return os.fsdecode(line.file), line.line


def take_findings() -> list[Finding]:
    findings = []

    def add(pointer: Any, _: int) -> None:
        found = pointer.contents
        texts = (
            text.decode(errors="replace") for text in (found.kind, found.message, found.kernel)
        )
        kind, message, kernel = texts
        callers = tuple(map(_line, found.callers[: found.caller_count]))
        others = tuple(map(_line, found.other_callers[: found.other_caller_count]))
        lines = (*_line(found.source), *_line(found.other), callers, others)
        findings.append(Finding(kind, message, kernel, *lines, bool(found.spoils_values)))

    library().opsweep_sim_take_findings(_FindingSink(add), None)
    return findings


def _mutants_of(kernel: int) -> tuple[Mutant, ...]:
    mutants = []

    def add(pointer: Any, _: int) -> None:
        mutant = pointer.contents
        change, reached = mutant.change.decode(), bool(mutant.reached)
        mutants.append(Mutant(mutant.id, *_line(mutant.source), change, reached))

    library().opsweep_sim_list_mutants(kernel, _MutantSink(add), None)
    return tuple(mutants)


def end_case(with_coverage: bool, with_mutants: bool) -> list[Coverage]:
    coverage = []

    def add(pointer: Any, _: int) -> None:
        kernel = pointer.contents
        lines = tuple(map(_line, kernel.lines[: kernel.line_count]))
        reached = tuple(map(bool, kernel.reached[: kernel.line_count]))
        mutants = _mutants_of(kernel.id) if with_mutants else ()
        coverage.append(Coverage(kernel.name.decode(), lines, reached, mutants))

    observer = _Observer(_KernelSink(add)) if with_coverage else _Observer()
    library().opsweep_sim_observe(ctypes.byref(observer))
    library().opsweep_sim_end()
    return coverage
