"""Brings back what a function records of its calls, as with `seen.append(x.shape)` or `calls += 1`.

Each worker starts from the caller's state as it was before the check. What they all added is copied
back when the check ends, so that no worker inherits another's state. An assignment such as
`is_loaded = True` is left behind, since it may speak of something that only the worker has.
"""

import contextlib
import copy
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from .reach import Reach, is_users_class

_SCALARS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype)
_CONTAINERS = (list, set, dict, CellType)
_MOST_ITEMS = 100_000  # a container that starts with more is no record of calls


class _Holder(NamedTuple):
    """A list, set, dict, cell or object; or a function, for these names among its globals."""

    owner: Any
    names: frozenset[str] = frozenset()

    def container(self) -> Any:
        if isinstance(self.owner, FunctionType):
            return self.owner.__globals__
        return self.owner if isinstance(self.owner, _CONTAINERS) else vars(self.owner)

    def items(self) -> dict[Any, Any]:
        owner = self.container()
        if isinstance(self.owner, FunctionType):
            return {name: owner.get(name) for name in self.names}
        if isinstance(owner, CellType):
            with contextlib.suppress(ValueError):  # it is empty
                return {0: owner.cell_contents}
            return {}
        if isinstance(owner, set):
            return dict.fromkeys(owner)
        return dict(enumerate(owner) if isinstance(owner, list) else owner)

    def default(self, key: Any) -> Any:
        """What a count under a new key started from."""
        if isinstance(self.owner, _CONTAINERS):
            return 0 if isinstance(self.owner, dict) else None
        return getattr(type(self.owner), key, 0)

    def collects(self, value: Any) -> bool:
        """Whether this value under a new key is a record, and no flag."""
        return isinstance(self.owner, (list, set)) or (
            isinstance(self.owner, dict) and value is not True
        )

    def add(self, key: Any, value: Any, is_count: bool) -> None:
        owner = self.container()
        if isinstance(owner, set):
            owner.add(key)
        elif isinstance(owner, CellType):
            owner.cell_contents = owner.cell_contents + value if is_count else value
        elif isinstance(owner, list) and is_count:
            owner[key] += value
        elif isinstance(owner, list):
            owner.append(value)
        else:
            owner[key] = owner.get(key, self.default(key)) + value if is_count else value


def _is_plain(value: Any, depth: int = 8) -> bool:
    """Whether it means the same in another process."""
    kind = type(value)
    if kind in (list, tuple, set, frozenset, dict) or kind.__name__ == "Size":
        items = value.items() if kind is dict else value
        return depth > 0 and all(_is_plain(item, depth - 1) for item in items)
    if kind is type:
        return value.__module__ in ("builtins", "numpy") and value is not type(None)
    if kind is np.ndarray:
        return not value.dtype.hasobject
    if kind.__module__ == "torch":
        return kind.__name__ in ("dtype", "device")
    return isinstance(value, _SCALARS) and kind.__module__.startswith(("builtins", "numpy"))


def _can_hold(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, _CONTAINERS):
        return kind is CellType or len(value) <= _MOST_ITEMS
    return is_users_class(kind) and hasattr(value, "__dict__") and not isinstance(value, type)


class Addition(NamedTuple):
    holder: int
    key: Any
    value: Any
    is_count: bool  # the value is to be added to what is there


class Records:
    def __init__(self, function: Any) -> None:
        reach = Reach(function)
        self.holders = [_Holder(value) for value in reach.owned if _can_hold(value)]
        scopes: dict[int, _Holder] = {}
        for one, names in reach.globals:
            known = scopes.get(id(one.__globals__), _Holder(one))
            scopes[id(one.__globals__)] = _Holder(known.owner, known.names.union(names))
        self.holders += scopes.values()
        self.before: list[dict[Any, Any]] = []
        self.pending: list[Addition] = []

    def only(self, is_sent: Callable[[Any], bool]) -> "Records":
        """For a worker that has only some of the holders."""
        records = copy.copy(self)
        records.holders = [one if is_sent(one.owner) else _Holder([]) for one in self.holders]
        records.pending = []
        return records

    def begin(self) -> None:
        """In a worker, before its first case."""
        self.before = [holder.items() for holder in self.holders]

    def additions(self) -> list[Addition]:
        """In a worker, after its last case. A part could be inconsistent, so it is all or none."""
        found = []
        for number, (holder, before) in enumerate(zip(self.holders, self.before)):
            for key, value in holder.items().items():
                start = before[key] if key in before else holder.default(key)
                if type(value) is type(start) is int and (value != start or key not in before):
                    found.append(Addition(number, key, value - start, True))
                elif key not in before and holder.collects(value):
                    found.append(Addition(number, key, value, False))
        return found if all(_is_plain((one.key, one.value)) for one in found) else []

    def add(self, additions: list[Addition] | None) -> None:
        self.pending += additions or []

    def copy_back(self) -> None:
        for number, key, value, is_count in self.pending:
            self.holders[number].add(key, value, is_count)
