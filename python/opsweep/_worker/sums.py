"""Finds the variables that code adds to.

Their values alone do not tell `total += n`, where the increases of several workers add up, from
`largest = max(largest, n)`, where they do not.
"""

import ast
import contextlib
import inspect
import textwrap
from collections.abc import Iterator
from types import FunctionType
from typing import Any

ANY_KEY = object()

Target = tuple[Any, Any]  # a container's name and a key, or None and the name of a variable


def _name(node: ast.expr) -> Any:
    """The last in `a.b` or `a["b"]`."""
    if isinstance(node, ast.Subscript):
        return node.slice.value if isinstance(node.slice, ast.Constant) else ANY_KEY
    return getattr(node, "attr", getattr(node, "id", ANY_KEY))


def _added_to(node: ast.AST) -> ast.expr | None:
    """As by `x += n`, `x = x + n` or `x[key] = x.get(key, 0) + n`."""
    match node:
        case ast.AugAssign(target, ast.Add()):
            return target
        case ast.Assign([target], ast.BinOp(left, ast.Add(), right)):
            own = ast.unparse(target)
            get = f"{ast.unparse(target.value)}.get(" if isinstance(target, ast.Subscript) else ()
            if any(text == own or text.startswith(get) for text in map(ast.unparse, (left, right))):
                return target
    return None


def targets(function: FunctionType) -> Iterator[Target]:
    with contextlib.suppress(OSError, SyntaxError):  # it has no source, or is part of a line
        # Inside an `if`, source parses however deep it is indented.
        source = "if 1:\n" + textwrap.indent(inspect.getsource(function.__code__), " ")
        for target in filter(None, map(_added_to, ast.walk(ast.parse(source)))):
            yield _name(target.value) if isinstance(target, ast.Subscript) else None, _name(target)
