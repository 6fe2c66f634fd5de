"""Packs a job for a worker that is no fork of the caller.

The user's own functions and classes go by value, with their globals as they are now. So a test
module is not run again, and what a test has monkeypatched stays so. A library's go by name.
"""

import contextlib
import functools
import importlib
import io
import pickle
import sys
from collections.abc import Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from .. import _source
from .._caller import Job
from .._complaints import summary
from . import custom_operators, functions, reducers, settings
from .reach import Reach, is_users_function, is_users_module
from .records import Records


class CannotSend(Exception):
    pass


class Parcel(NamedTuple):
    libraries: list[str]  # the installed modules that unpacking imports
    data: bytes  # a pickled function that gives the job and its records


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, by_name: dict[int, tuple[str, str]]) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.by_name = by_name
        self.modules: set[str] = set()
        self.namespaces: set[str] = set()  # of torch.ops
        self.scopes: dict[int, dict[str, Any]] = {}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.by_name:
            return reducers.imported, self.by_name[id(value)]
        if namespace := custom_operators.namespace_of(value):
            self.namespaces.add(namespace)
        if type(value) is CellType:
            return functions.reduce_cell(value)
        if is_users_function(value):
            return functions.reduce_function(value, self.scopes)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, (type, FunctionType)):
            self.modules.add(value.__module__)
        return reducers.reduce(value) or super().reducer_override(value)

    def pickled(self, contents: Any, records: Records) -> bytes:
        """Two pickles, of which the second refers to objects of the first."""
        self.dump(contents)
        sent = self.memo.copy()
        self.dump(records.only(lambda value: id(value) in sent))
        return self.file.getvalue()


@contextlib.contextmanager
def _classes_by_value() -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in sys.modules.copy().items()
        if is_users_module(module) and module.__name__ == name and name not in registered
    ]
    with contextlib.ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _monkeypatches(reach: Reach) -> dict[tuple[str, str], Any]:
    """The user's functions that have taken the place of a library's."""
    homes = {function.__module__ for function, _ in reach.globals}
    return {
        (name, key): value
        for name, module in sys.modules.copy().items()
        if isinstance(module, ModuleType)
        and _source.is_installed(vars(module).get("__file__") or "")
        for key, value in vars(module).items()
        if is_users_function(value) and (value.__module__ in homes or "<" in value.__qualname__)
    }


def _unpack(
    registration: custom_operators.Registration | None, data: bytes, libraries: settings.Libraries
) -> tuple[Job, Records]:
    if registration is not None:
        registration.repeat()
    unpickler = pickle.Unpickler(io.BytesIO(data))
    job, _, attributes = unpickler.load()
    records = unpickler.load()
    for (module, name), value in attributes.items():
        setattr(importlib.import_module(module), name, value)
    settings.apply_to_libraries(libraries)
    return job, records


def _unpicklable_globals(reach: Reach) -> dict[int, tuple[str, str]]:
    """Such as an open file or a ctypes library. Importing its module makes the worker its own."""
    named = {
        id(function.__globals__[name]): (function.__module__, name, function.__globals__[name])
        for function, names in reach.globals
        for name in names
        if function.__module__ != "__main__"
    }
    named |= {id(value): (*key, value) for key, value in reach.attributes.items()}
    found = {}
    for key, (module, name, value) in named.items():
        try:
            if not isinstance(value, (FunctionType, type)):
                _Pickler({}).dump(value)
        except Exception:
            found[key] = module, name
    return found


def pack(job: Job, records: Records) -> Parcel:
    """Raises CannotSend."""
    reach = Reach(job.function)
    attributes = reach.attributes | _monkeypatches(reach)
    attributes = {key: value for key, value in attributes.items() if key[0] in sys.modules}
    contents = job, reach.modules, attributes  # `a.b.f` needs a.b to have been imported
    with _classes_by_value():
        try:
            data = (pickler := _Pickler({})).pickled(contents, records)
        except Exception:
            try:
                data = (pickler := _Pickler(_unpicklable_globals(reach))).pickled(contents, records)
            except Exception as error:
                raise CannotSend(f"it cannot be pickled ({summary(error)})") from error

    registration = custom_operators.needed_by(reach, pickler.namespaces)
    libraries = settings.of_libraries()
    if job.library != "jax" and not any(name.startswith("jax") for name in pickler.modules):
        libraries.values.pop("jax", None)
    installed = [
        name
        for name in sorted(filter(None, pickler.modules | libraries.values.keys()))
        if _source.is_installed(getattr(sys.modules.get(name), "__file__", None) or "")
    ]
    return Parcel(
        installed, pickle.dumps(functools.partial(_unpack, registration, data, libraries))
    )
