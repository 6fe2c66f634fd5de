"""Brings back what a function records of its calls, as with `seen.append(x.shape)` or `calls += 1`.

Each worker starts from the caller's state as it was before the check. What they all added is copied
back when the check ends, so that no worker inherits another's state.

Nothing is copied if the function changes anything in another way. `is_loaded = True` may speak of
something that only the worker has, and a workspace's size is wrong without the workspace.
"""

import contextlib
import copy
import functools
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from . import sums
from .reach import Reach, is_users_class

_SCALARS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype)
_CONTAINERS = (list, set, dict, CellType)
_MOST_ITEMS = 100_000  # a container that starts with more is no record of calls
_LARGEST_COUNT = 1 << 32  # a larger number may be an address


class _Holder(NamedTuple):
    """A list, set, dict, cell or object; or a function, for these names among its globals."""

    owner: Any
    names: frozenset[str] = frozenset()

    def container(self) -> Any:
        if isinstance(self.owner, FunctionType):
            return self.owner.__globals__
        return self.owner if isinstance(self.owner, _CONTAINERS) else vars(self.owner)

    def items(self) -> dict[Any, Any]:
        container = self.container()
        if isinstance(self.owner, FunctionType):
            return {name: container.get(name) for name in self.names}
        if isinstance(container, CellType):
            with contextlib.suppress(ValueError):  # it is empty
                return {0: container.cell_contents}
            return {}
        if isinstance(container, set):
            return dict.fromkeys(container)
        return dict(enumerate(container) if isinstance(container, list) else container)

    def default(self, key: Any) -> Any:
        """What a count under a new key started from."""
        if isinstance(self.owner, _CONTAINERS):
            return 0 if isinstance(self.owner, dict) else None
        return getattr(type(self.owner), key, 0)

    def collects(self, value: Any) -> bool:
        """Whether this value under a new key is a record, and no flag."""
        is_entry = isinstance(self.owner, dict) and value is not True
        return is_entry or isinstance(self.owner, (list, set))

    def put(self, key: Any, value: Any, is_count: bool) -> None:
        container = self.container()
        if isinstance(container, set):
            container.add(key)
        elif isinstance(container, CellType):
            container.cell_contents = value
        elif isinstance(container, list) and not is_count:
            container.append(value)
        else:
            container[key] = value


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
    increase: int | None = None  # of a count
    counts_calls: bool = False


class Records:
    def __init__(self, function: Any) -> None:
        reach = Reach(function)
        self.holders = [_Holder(value) for value in reach.owned if _can_hold(value)]
        scopes: dict[int, _Holder] = {}
        for one, names in reach.globals:
            known = scopes.get(id(one.__globals__), _Holder(one))
            scopes[id(one.__globals__)] = _Holder(known.owner, known.names.union(names))
        self.holders += scopes.values()
        self.functions = [one for one, _ in reach.globals]
        self.before: list[dict[Any, Any]] = []
        self.pending: list[Addition] | None = []

    def only(self, is_sent: Callable[[Any], bool]) -> "Records":
        """For a worker that has only some of the holders."""
        records = copy.copy(self)
        records.holders = [one if is_sent(one.owner) else _Holder([]) for one in self.holders]
        records.functions, records.pending = [], []
        return records

    def begin(self) -> None:
        """In a worker, before its first case."""
        self.before = [holder.items() for holder in self.holders]

    def additions(self, calls: int) -> list[Addition] | None:
        """In a worker, after its last case. None if the function has done more than add."""
        found = []
        for number, (holder, before) in enumerate(zip(self.holders, self.before)):
            after = holder.items()
            if before.keys() - after.keys():
                return None
            for key, value in after.items():
                if key in before and value is before[key]:
                    continue
                start = before[key] if key in before else holder.default(key)
                if type(value) is type(start) is int:
                    if not 0 <= (increase := value - start) < _LARGEST_COUNT:
                        return None
                    found.append(Addition(number, key, value, increase, increase == calls))
                elif key not in before and holder.collects(value):
                    found.append(Addition(number, key, value))
                else:
                    return None
        return found if all(_is_plain((one.key, one.value)) for one in found) else None

    def add(self, additions: list[Addition] | None) -> None:
        self.pending = (
            None if additions is None or self.pending is None else self.pending + additions
        )

    def _names_of(self, value: Any) -> set[Any]:
        names = {k for holder in self.holders for k, v in holder.items().items() if v is value}
        for function in self.functions:
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
                if cell is value or _Holder(cell).items().get(0) is value:
                    names.add(name)
        return names

    def _is_sum(self, number: int, key: Any) -> bool:
        owner = self.holders[number].owner
        if isinstance(owner, CellType):
            spellings = {(None, name) for name in self._names_of(owner)}
        elif isinstance(owner, _CONTAINERS):
            spellings = {(name, k) for name in self._names_of(owner) for k in (key, sums.ANY_KEY)}
        else:
            spellings = {(None, key)}
        return any(spellings.intersection(sums.targets(one)) for one in self.functions)

    def copy_back(self) -> None:
        """The sums of several workers add up. Of any other number, the largest is kept."""
        is_sum = functools.cache(self._is_sum)
        counts: dict[tuple[int, Any], int] = {}
        for number, key, value, increase, counts_calls in self.pending or ():
            if increase is not None:
                if (earlier := counts.get((number, key))) is not None:
                    adds_up = counts_calls or is_sum(number, key)
                    value = earlier + increase if adds_up else max(earlier, value)
                counts[number, key] = value
            self.holders[number].put(key, value, increase is not None)
