"""Names and locates a function for reports, and spells it and its options for pasting."""

import ast
import functools
import inspect
import linecache
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from ._libraries import LIBRARIES, dtype_name
from ._operators import Operator


class Inferred(NamedTuple):
    """An operator that `check` made from an example."""

    reference: Any
    example: Any


def _home(function: object) -> tuple[str, str] | None:
    """A module and a name in it. A library's own functions often misreport their module."""
    name = getattr(function, "__name__", None)
    modules = [
        getattr(function, "__module__", None),
        *LIBRARIES,
        "torch.nn.functional",
        "jax.numpy",
    ]
    # The public module first: jax.numpy and not jax._src.numpy.ufuncs.
    for module in sorted(filter(None, modules), key=lambda module: "._" in module):
        if isinstance(name, str) and vars(sys.modules.get(module, sys)).get(name) is function:
            return module, name
    return None


def library_of(function: object) -> str | None:
    home = _home(function)
    package = home[0].partition(".")[0] if home else None
    return package if package in LIBRARIES else None


def name_of(function: object, caller: FrameType) -> str:
    """The kernel's name in results and seed files."""
    while isinstance(function, functools.partial):
        function = function.func
    home = _home(function)
    if home and library_of(function):
        return ".".join(home)
    name = str(getattr(function, "__name__", type(function).__name__))
    if name != "<lambda>":
        return name
    place = caller.f_code.co_name
    return _variable(function, caller) or ("lambda" if place.startswith("<") else place)


def _checkout(folder: Path) -> Path:
    return next((top for top in (folder, *folder.parents) if (top / ".git").exists()), folder)


def _definition(function: Any) -> tuple[str, int] | None:
    while isinstance(function, functools.partial):
        function = function.func
    try:
        code = inspect.unwrap(function).__code__
        return code.co_filename, code.co_firstlineno
    except (AttributeError, ValueError):
        return None


def locate_findings(document: dict[str, Any], function: object, caller: FrameType) -> None:
    """Gives each finding the first of these places that is the user's own source.

    They are the line that raised, the function's definition, and the call of opsweep.
    """
    findings = [finding for kernel in document["kernels"] for finding in kernel["findings"]]
    if not findings:
        return
    top = _checkout(Path.cwd().resolve())
    call = caller.f_code.co_filename, caller.f_lineno
    for finding in findings:
        raised = re.fullmatch(r"(.+):(\d+) in .*", finding.get("source", ""))
        places = [(raised[1], int(raised[2])) if raised else None, _definition(function), call]
        for file, line in filter(None, places):
            path = Path(file).resolve()
            # A virtual environment is often inside the checkout.
            if top in path.parents and "site-packages" not in path.parts and path.is_file():
                finding["locations"] = [{"file": str(path.relative_to(top)), "line": line}]
                break


def _variable(value: object, caller: FrameType) -> str | None:
    for scope in (caller.f_locals, caller.f_globals):
        for name, held in scope.items():
            if held is value and name.isidentifier() and name != "_":
                return name
    return None


@functools.lru_cache(maxsize=16)
def _lambdas_in(file: str) -> list[ast.Lambda]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.Lambda)]


def _lambda_source(function: Any) -> str | None:
    code = getattr(function, "__code__", None)
    if code is None or code.co_name != "<lambda>":
        return None
    found = [node for node in _lambdas_in(code.co_filename) if node.lineno == code.co_firstlineno]
    if len(found) > 1 and hasattr(code, "co_positions"):
        ends = {(line, column) for _, line, _, column in code.co_positions()}
        found = [node for node in found if (node.body.end_lineno, node.body.end_col_offset) in ends]
    return ast.unparse(found[0]) if found else None


def expression(value: object, caller: FrameType) -> str:
    """Python that gives the value in the place where opsweep was called, as far as that is known."""
    if isinstance(value, type) or type(value).__name__.lower().endswith("dtype"):
        return f'"{dtype_name(value)}"'
    if isinstance(value, Inferred):
        items = value.example if isinstance(value.example, (list, tuple)) else [value.example]
        names = [
            _variable(one, caller) or ("your_tensor" if hasattr(one, "shape") else repr(one))
            for one in items
        ]
        example = _variable(value.example, caller) or f"[{', '.join(names)}]"
        return f"opsweep.operator({expression(value.reference, caller)}, example={example})"
    if isinstance(value, Operator):
        return _variable(value, caller) or "your_operator"
    if not callable(value):
        plain = isinstance(value, (bool, int, float, tuple, list)) or value is None
        return repr(value) if plain else f'"{value}"'
    home = _home(value)
    if home and library_of(value):
        return f"{_module_expression(home[0], caller)}.{home[1]}"
    if home and caller.f_globals.get(home[1]) is value:
        return home[1]
    if isinstance(value, functools.partial):
        parts = [expression(one, caller) for one in (value.func, *value.args)]
        return f"functools.partial({', '.join(parts)}{keywords_text(value.keywords, caller)})"
    return (
        _variable(value, caller)
        or (home and f"{_module_expression(home[0], caller)}.{home[1]}")
        or _lambda_source(value)
        or (f"{type(value).__name__}(...)" if hasattr(value, "forward") else "your_function")
    )


def _module_expression(module: str, caller: FrameType) -> str:
    if alias := _variable(sys.modules[module], caller):
        return alias
    parent, _, child = module.rpartition(".")
    return f"{_module_expression(parent, caller)}.{child}" if parent in sys.modules else module


def keywords_text(keywords: Mapping[str, object], caller: FrameType) -> str:
    return "".join(f", {name}={expression(value, caller)}" for name, value in keywords.items())
