"""Pickles one of the user's functions by value.

Unlike cloudpickle's way, this keeps the code's file name, which tracebacks and Triton need, and
two functions that share a variable of their closure go on sharing it.
"""

import builtins
import marshal
from types import CellType, FunctionType
from typing import Any

from .reach import names_in

_ATTRIBUTES = (
    "__name__",
    "__qualname__",
    "__module__",
    "__doc__",
    "__defaults__",
    "__kwdefaults__",
)


def _new_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, contents: tuple[Any]) -> None:
    (cell.cell_contents,) = contents


def reduce_cell(cell: CellType) -> tuple[Any, ...]:
    try:
        return _new_cell, (), (cell.cell_contents,), None, None, _fill_cell
    except ValueError:  # it is empty
        return _new_cell, ()


def _new_function(code: bytes, scope: dict[str, Any], closure: Any) -> FunctionType:
    scope["__builtins__"] = builtins
    return FunctionType(marshal.loads(code), scope, closure=closure)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    used, attributes = state
    function.__globals__.update(used)
    for name, value in attributes.items():
        setattr(function, name, value)


def reduce_function(function: FunctionType, scopes: dict[int, dict[str, Any]]) -> tuple[Any, ...]:
    """Functions of one module share the entry in `scopes` that becomes their globals."""
    own = function.__globals__
    basics = {name: own[name] for name in ("__name__", "__file__", "__package__") if name in own}
    scope = scopes.setdefault(id(own), basics)
    used = {name: own[name] for name in sorted(names_in(function.__code__) & own.keys())}
    attributes = {name: getattr(function, name) for name in (*_ATTRIBUTES, "__annotations__")}
    arguments = marshal.dumps(function.__code__), scope, function.__closure__
    return _new_function, arguments, (used, attributes | vars(function)), None, None, _fill_function
