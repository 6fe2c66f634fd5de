"""What surrounds a check: its seed, and whoever else wants its results."""

import os
import secrets
import sys
from typing import Protocol

from ._results import Document


class Session(Protocol):
    """pytest_opsweep has one while pytest runs."""

    def seed(self) -> int: ...
    def begin(self) -> None: ...
    def end(self, document: Document | None) -> None: ...


def environment_seed() -> int | None:
    text = os.environ.get("OPSWEEP_SEED", "").strip()
    if text and not (text.isascii() and text.isdigit() and int(text) < 2**64):
        raise ValueError(f"OPSWEEP_SEED must be a whole number from 0 to {2**64 - 1}, not '{text}'")
    return int(text) if text else None


class _Alone:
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
