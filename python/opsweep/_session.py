"""What surrounds a check: its seed, its folder, and whoever else wants its results."""

import contextlib
import itertools
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from ._results import Document

_notes = itertools.count()


class Session(Protocol):
    """pytest_opsweep has one while pytest runs."""

    folder: Path
    stderr: int

    def seed(self) -> int: ...
    def begin(self) -> None: ...
    def end(self, document: Document | None) -> None: ...


def environment_seed() -> int | None:
    text = os.environ.get("OPSWEEP_SEED", "").strip()
    if text and not (text.isascii() and text.isdigit() and int(text) < 2**64):
        raise ValueError(f"OPSWEEP_SEED must be a whole number from 0 to {2**64 - 1}, not '{text}'")
    return int(text) if text else None


class _Alone:
    folder = Path("opsweep-out")
    stderr = 2

    def seed(self) -> int:
        given = environment_seed()
        return secrets.randbits(32) if given is None else given

    def begin(self) -> None:
        pass

    def end(self, document: Document | None) -> None:
        pass


def current() -> Session:
    sessions: list[Session] = getattr(sys.modules.get("pytest_opsweep"), "sessions", [])
    return sessions[-1] if sessions else _Alone()


@contextlib.contextmanager
def note_file(folder: Path) -> Iterator[Path]:
    """An empty file for the case in hand. Unless the process dies, it leaves nothing behind."""
    name = f"case-in-hand-{os.getpid()}-{next(_notes)}.txt"
    file = folder.absolute() / name
    made = not folder.exists()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    except OSError:
        file, made = Path(tempfile.gettempdir()) / f"opsweep-{secrets.token_hex(4)}-{name}", False
    try:
        yield file
    finally:
        file.unlink(missing_ok=True)
        if made:
            with contextlib.suppress(OSError):
                file.parent.rmdir()
