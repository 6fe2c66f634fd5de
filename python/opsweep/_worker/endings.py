"""Turns a worker's death or hang into a complaint, with the line of Python where it happened."""

import itertools
import os
import re
import signal
from traceback import FrameSummary

from .. import _caller, _source
from .._complaints import Complaint, of_death, of_exit_code

# A function's own faults raise other signals.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGXFSZ")
# A frame, as faulthandler writes it, of something that may take minutes and is not the kernel.
_COMPILER = re.compile(
    r"<frozen importlib|/triton/(compiler/|runtime/(build|cache)\.py)"
    r"|/torch/(_dynamo/convert_frame|utils/cpp_extension)\.py"
    r"|/torch/_inductor/(compile_fx|codecache|async_compile)\.py"
    r"|/jax/_src/compiler\.py|/cupy/cuda/compiler\.py|/numba/core/compiler\.py"
)


def _frames(stack: str) -> list[FrameSummary]:
    """Those inside the case, outermost first, from the last stack that faulthandler wrote."""
    latest = stack.rpartition("(most recent call first):")[2]
    found = re.findall(r'^  File "(.*)", line (\d+) in (.*)$', latest, re.MULTILINE)
    inside = itertools.takewhile(lambda frame: frame[0] != _caller.__file__, found)
    frames = [FrameSummary(file, int(line), name) for file, line, name in inside]
    return _source.without_ours(reversed(frames))


def is_compiling(stack: str) -> bool:
    return any(_COMPILER.search(frame.filename) for frame in _frames(stack))


def timeout(limit: float, stack: str) -> Complaint:
    return of_death("timeout", f"it did not finish within {limit:.3g} s", "", _frames(stack))


def death(status: int, stack: str) -> Complaint:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return of_exit_code(code, _frames(stack))
    name = {one.value: one.name for one in signal.Signals}.get(-code, f"signal {-code}")
    if name in _FROM_OUTSIDE:
        text = f"the worker was killed by {name} from outside"
        text += ", as when memory runs short" if name == "SIGKILL" else ""
        return Complaint(text, reason_code="killed", ends_worker=True)
    text = f"the worker died of {name} ({signal.strsignal(-code)})"
    return of_death("crash", text, name, _frames(stack))
