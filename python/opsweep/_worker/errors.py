"""Carries an exception from a worker to the caller.

Plain pickling fails for many: pytest's Skipped claims to be a builtin, a local class has no
importable name, and a constructor may need arguments that the exception does not keep.
"""

import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple


def _name(kind: type) -> tuple[str, str]:
    return kind.__module__, kind.__qualname__


def _family(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


def _portable(value: Any) -> Any:
    """Plain values as they are, and anything else as text."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    try:
        return str(value)
    except Exception:
        return type(value).__name__


class SentError(NamedTuple):
    kinds: list[tuple[str, str]]  # its class and the bases of that
    arguments: list[Any]
    attributes: dict[str, Any]
    stack: str

    @classmethod
    def of(cls, error: BaseException) -> "SentError":
        return cls(
            [_name(kind) for kind in type(error).__mro__],
            [_portable(value) for value in error.args],
            {key: _portable(value) for key, value in vars(error).items() if key != "__notes__"},
            "".join(traceback.format_tb(error.__traceback__)[1:]),
        )

    def rebuilt(self) -> BaseException:
        """As the nearest of its classes that this process has."""
        known = {_name(kind): kind for kind in _family(BaseException)}
        kinds = (known[name] for name in self.kinds if name in known)
        kind = next(kind for kind in kinds if not hasattr(kind, "exceptions"))  # not a group
        error = kind.__new__(kind)
        error.args = tuple(self.arguments)
        vars(error).update(self.attributes)
        # As concurrent.futures does, since a traceback cannot leave its process.
        error.__cause__ = Exception(f"in the worker:\n{self.stack}")
        return error
