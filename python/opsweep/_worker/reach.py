"""Finds what a function can reach by name: the user's functions, variables and modules."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .._source import is_ours, is_users

_LARGE = 256  # a container with more items holds data, and no functions


def names_in(code: CodeType) -> set[str]:
    """Of globals and attributes, in nested functions too."""
    nested = (names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*nested)


def is_users_module(module: ModuleType | None) -> bool:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and file.endswith(".py") and is_users(file)


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and is_users(value.__code__.co_filename)


def is_users_class(kind: type) -> bool:
    return kind.__module__ == "__main__" or is_users_module(sys.modules.get(kind.__module__))


def _may_wrap(value: Any) -> bool:
    """Whether it may hold a function, as an nn.Module, a Triton kernel and its configs do."""
    return callable(value) or str(type(value).__module__).startswith("triton.runtime.")


def _is_a_librarys(value: Any) -> bool:
    """A function or an object whose state is a library's own business."""
    kind = type(value)
    if kind is FunctionType:
        file = value.__code__.co_filename
        return not (is_users(file) or is_ours(file))
    is_wrapper = kind is MethodType or issubclass(kind, functools.partial)
    is_own = is_users_class(kind) or str(kind.__module__).startswith("opsweep.")
    return _may_wrap(value) and not (is_wrapper or is_own or issubclass(kind, type))


class Reach:
    def __init__(self, root: Any) -> None:
        self.owned: list[Any] = []  # what was reached, except for a library's own state
        self.globals: list[tuple[FunctionType, list[str]]] = []  # and the names that each uses
        self.attributes: dict[tuple[str, str], Any] = {}  # that code names, by module and name
        self.modules: list[ModuleType] = []  # that code names
        self.has_compiled = False  # a function that torch.compile made
        seen: dict[int, Any] = {}
        pending = [(root, True)]
        while pending:
            value, is_owned = pending.pop()
            if id(value) in seen:
                continue
            seen[id(value)] = value
            is_owned = (is_owned or is_users_function(value)) and not _is_a_librarys(value)
            if type(value) is FunctionType and "_torchdynamo_orig_callable" in vars(value):
                self.has_compiled = True
            self.owned += [value] * is_owned
            pending += [(child, is_owned) for child in self._children(value)]

    def _children(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        if kind is FunctionType:
            yield from value.__closure__ or ()
            if is_users_function(value):
                yield from self._named_by(value)
        elif kind is CellType:
            with contextlib.suppress(ValueError):  # it is empty
                yield value.cell_contents
        elif kind is MethodType:
            yield from (value.__func__, value.__self__)
        elif kind in (staticmethod, classmethod):
            yield value.__func__
        elif issubclass(kind, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif issubclass(kind, (list, tuple, dict)):
            if len(value) <= _LARGE:
                yield from value.values() if isinstance(value, dict) else value
        elif issubclass(kind, type):
            if is_users_class(value):
                yield from (*vars(value).values(), *value.__bases__)
        elif not issubclass(kind, ModuleType) and (_may_wrap(value) or is_users_class(kind)):
            with contextlib.suppress(AttributeError):
                yield from list(object.__getattribute__(value, "__dict__").values())
            yield kind

    def _named_by(self, function: FunctionType) -> Iterator[Any]:
        names = names_in(function.__code__)
        used = sorted(names & function.__globals__.keys())
        self.globals.append((function, used))
        values = [function.__globals__[name] for name in used]
        yield from (*values, function.__defaults__, function.__kwdefaults__)

        for cell in function.__closure__ or ():
            values.extend(self._children(cell))
        modules = [value for value in values if isinstance(value, ModuleType)]
        for module in modules:
            self.modules.append(module)
            for name in sorted(names & vars(module).keys()):
                value = vars(module)[name]
                if isinstance(value, ModuleType):
                    modules.extend([] if value in modules else [value])
                elif is_users_module(module) or type(value) in (bool, int, float, str):
                    self.attributes[module.__name__, name] = value
                    yield value
