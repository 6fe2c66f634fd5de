"""Registers in a worker the operators that a function calls through torch.ops.

No pickle brings them along, since they are the side effect of an import or of loading a library.
"""

import importlib
import sys
from typing import Any, NamedTuple

from .reach import Reach, names_in


def _registered() -> set[str]:
    """As "namespace::name"."""
    names = importlib.import_module("torch")._C._dispatch_get_all_op_names()
    return {name.partition(".")[0] for name in names}


def namespace_of(value: Any) -> str:
    """Of torch.ops.NAMESPACE or one of its operators, and otherwise ""."""
    kind = type(value)
    if kind.__module__ != "torch._ops":
        return ""
    if kind.__name__ == "_OpNamespace":
        return str(value.name)
    return str(value).partition(".")[0] if kind.__name__.startswith("OpOverload") else ""


class Registration(NamedTuple):
    operators: set[str]
    libraries: list[str]  # that the caller has loaded
    modules: list[str]  # that the user's functions are from

    def repeat(self) -> None:
        for file in self.libraries if self.operators - _registered() else ():
            sys.modules["torch"].ops.load_library(file)
        for module in self.modules if self.operators - _registered() else ():
            importlib.import_module(module)
        if missing := self.operators - _registered():
            raise LookupError(f"no module that it can import registers {min(missing)}")


def needed_by(reach: Reach, namespaces: set[str]) -> Registration | None:
    """`namespaces` are those that the function holds, and does not look up."""
    names = set[str]().union(*(names_in(function.__code__) for function, _ in reach.globals))
    if "torch" not in sys.modules or not (namespaces or "ops" in names):
        return None
    wanted = (namespaces | names) - {"aten"}
    operators = {name for name in _registered() if name.partition("::")[0] in wanted}
    named = {name for name in operators if name.partition("::")[2] in names}
    if not named and (namespaces or "getattr" in names):  # it may need any of them
        named = operators
    modules = {function.__module__ for function, _ in reach.globals} - {"__main__"}
    libraries = sys.modules["torch"].ops.loaded_libraries
    return Registration(named, sorted(libraries), sorted(modules))
