"""What went wrong in a call of one of the user's functions, as the harness takes it."""

import re
import traceback
from collections.abc import Sequence
from typing import NamedTuple

from . import _source

Frames = list[traceback.FrameSummary]  # outermost first

MOST_FRAMES = 12
# As PyTorch, Triton, CuPy, JAX and a CUDA_CHECK macro put it.
_CUDA_ERROR = re.compile(r"cuda[ _]?(runtime |driver )?error|\[CUDA\]|CUDA out of memory", re.I)


class Complaint(NamedTuple):
    message: str
    site: str = ""  # tells one fault from another
    source: str = ""
    traceback: Sequence[str] = ()
    reason_code: str = ""  # where it is no finding, and there can be no verdict
    cause: str = "launch_error"
    cuda_error: str = ""  # text that may name one, which then decides the cause
    output: str = ""  # the last that a dead worker printed
    ends_worker: bool = False


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _text(error: BaseException) -> str:
    try:
        return str(error).strip()
    except Exception:
        return ""


def summary(error: BaseException) -> str:
    first_line = _text(error).partition("\n")[0]
    return encodable(f"{type(error).__name__}: {first_line:.300}".rstrip(": ."))


def cuda_error_in(error: BaseException) -> str:
    text = f"{type(error).__name__}: {_text(error)}"
    return encodable(text) if _CUDA_ERROR.search(text) else ""


def stack_lines(frames: Frames, last: Sequence[str] = ()) -> list[str]:
    first = next((i for i, frame in enumerate(frames) if _source.is_users(frame.filename)), 0)
    lines = [*traceback.format_list(frames[first:][-MOST_FRAMES:]), *last]
    return encodable("".join(lines))[:4000].splitlines()


def of_exception(error: Exception) -> Complaint:
    frames = _source.without_ours(traceback.extract_tb(error.__traceback__))
    return Complaint(
        f"your function raised {summary(error)}",
        encodable(f"{type(error).__name__} {_source.place(frames[-1]) if frames else ''}"),
        encodable(_source.blamed_place(frames)),
        stack_lines(frames, traceback.format_exception_only(error)),
        cuda_error=cuda_error_in(error),
    )


def of_exit(error: SystemExit) -> Complaint:
    frames = _source.without_ours(traceback.extract_tb(error.__traceback__))
    code = error.code if isinstance(error.code, int) else int(error.code is not None)
    return of_exit_code(code, frames)


def of_death(cause: str, message: str, site: str, frames: Frames) -> Complaint:
    source = encodable(_source.blamed_place(frames))
    return Complaint(message, site, source, stack_lines(frames), cause=cause, ends_worker=True)


def of_exit_code(code: int, frames: Frames) -> Complaint:
    site = f"exit code {code}"
    return of_death("crash", f"your function ended the worker with {site}", site, frames)
