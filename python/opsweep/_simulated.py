"""A function's cases on the simulator."""

import ctypes
import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import sim
from ._libraries import Labelled, names_simulator
from .sim import _runtime
from .sim._simulator import ARCHITECTURES


class Settings(NamedTuple):
    """What a case has for the simulator alone."""

    schedule: int
    fuse: bool
    poison: int
    step_budget: int
    input_names: list[str]
    output_poisons: list[int]  # the bits by which the harness knows an unwritten element
    mutant: int
    list_mutants: bool
    explained: tuple[int, int] | None  # an output, and its element that is not finite


def architecture_for(device: Any) -> str | None:
    """Of the simulator that the function's process must have, if it needs one."""
    running = sim.current()
    if not names_simulator(device):
        return running.architecture if running else None
    choices = ["sim", *(f"sim:{one}" for one in ARCHITECTURES)]
    if device not in choices:
        raise ValueError(f"unknown device {device!r}; the simulator is {', '.join(choices)}")
    named: str = device.partition(":")[2]
    return named or (running.architecture if running else ARCHITECTURES[0])


def observing(simulator: sim.Simulator, settings: Settings | None) -> Any:
    if settings is None:
        return simulator.case()
    return simulator.case(
        schedule=settings.schedule,
        fuse=settings.fuse,
        poison=settings.poison,
        step_budget=settings.step_budget,
        coverage=True,
        list_mutants=settings.list_mutants,
        mutant=settings.mutant,
        trace_non_finite=settings.explained is not None,
    )


def ask_for_origin(returned: Sequence[Any], settings: Settings) -> None:
    """So that the case ends with a note on where the element's NaN or infinity came from."""
    if settings.explained is None:
        return
    output, index = settings.explained
    tensor = returned[output] if output < len(returned) else None
    if tensor is None or not getattr(tensor, "is_cuda", False) or index >= tensor.numel():
        return
    offset = sum(map(operator.mul, np.unravel_index(index, tensor.shape), tensor.stride()))
    last_byte = tensor.data_ptr() + (int(offset) + 1) * tensor.element_size() - 1
    _runtime.library().opsweep_sim_explain(last_byte)


@functools.cache
def _error_names() -> dict[str, str]:
    """By their text, which the simulator words in its own way."""
    runtime = _runtime.library()
    text_of, name_of = runtime["cudaGetErrorString"], runtime["cudaGetErrorName"]
    text_of.restype = name_of.restype = ctypes.c_char_p
    return {text_of(code).decode(): name_of(code).decode() for code in range(1, 1000)}


def with_error_names(message: str) -> str:
    """Of a CUDA error, so that the harness knows which finding stopped the launch."""
    first_line = message.partition("\n")[0]
    return " ".join(
        [message, *(name for text, name in _error_names().items() if text in first_line)]
    )


def take_last_error() -> str:
    """A launch that is refused leaves one, and nothing else shows that it never ran."""
    runtime = _runtime.library()
    error = runtime.cudaGetLastError()
    return runtime.cudaGetErrorString(error).decode() if error else ""


def _unwritten(tensor: Any, bits: Any) -> Any:
    """Such an element holds the allocator's poison, all ones, and its shadow does not."""
    poisoned = bits == np.iinfo(bits.dtype).max
    if not getattr(tensor, "is_cuda", False) or not poisoned.any():
        return False
    storage, size = tensor.untyped_storage(), bits.itemsize
    mapping = _runtime.library().opsweep_sim_map(storage.data_ptr(), storage.nbytes())
    shadow = np.ndarray(
        bits.shape,
        bits.dtype,
        ctypes.string_at(mapping.shadow, storage.nbytes()),
        size * tensor.storage_offset(),
        [size * stride for stride in tensor.stride()],
    )
    return poisoned & (shadow != bits)


def mark_unwritten(returned: Sequence[Any], outputs: list[Labelled], settings: Settings) -> None:
    """Gives each element that nothing wrote the poison that a plugin's output would hold."""
    for tensor, (array, _), poison in zip(returned, outputs, settings.output_poisons):
        if array.size and array.dtype.kind in "fiub" and array.flags.writeable:
            bits = array.view(f"u{array.itemsize}")
            bits[_unwritten(tensor, bits)] = poison & np.iinfo(bits.dtype).max
