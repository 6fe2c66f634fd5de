"""Tells the user's own code from a library's and from opsweep's."""

import functools
import os
import sysconfig
from collections.abc import Iterable
from traceback import FrameSummary

_PACKAGE = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def is_ours(file: str) -> bool:
    return file.startswith(_PACKAGE)


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


@functools.cache
def is_users(file: str) -> bool:
    standard = file.startswith((_STANDARD_LIBRARY, "<frozen "))
    return not (standard or is_ours(file) or is_installed(file))


def without_ours(frames: Iterable[FrameSummary]) -> list[FrameSummary]:
    return [frame for frame in frames if not is_ours(frame.filename)]


def place(frame: FrameSummary) -> str:
    return f"{frame.filename}:{frame.lineno} in {frame.name}"


def blamed_place(frames: list[FrameSummary]) -> str:
    """The innermost line of the user's, or else the innermost of all. Frames go outermost first."""
    own = [frame for frame in frames if is_users(frame.filename)]
    return place((own or frames)[-1]) if frames else ""
