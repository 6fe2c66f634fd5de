"""Pickles what kernels are made of, where cloudpickle alone cannot or would lose something."""

import ctypes
import functools
import gc
import importlib
import importlib.machinery
import importlib.util
import inspect
import operator
import pickle
import sys
import threading
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .._source import is_installed
from .reach import is_users_function

Reduced = tuple[Any, tuple[Any, ...]]

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_CACHED_FUNCTION = type(functools.cache(abs))
_JIT_OPTIONS = (
    "version",
    "do_not_specialize",
    "do_not_specialize_on_alignment",
    "debug",
    "noinline",
)


def imported(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


def _new_lock(is_reentrant: bool) -> Any:
    return threading.RLock() if is_reentrant else threading.Lock()


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


@functools.cache
def _extension(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_loose_extension(module: Any) -> bool:
    """One that `import` would not find, as from torch.utils.cpp_extension.load_inline."""
    file = vars(module).get("__file__") or ""
    if not file.endswith(".so") or "." in module.__name__:
        return False
    spec = importlib.machinery.PathFinder.find_spec(module.__name__)
    return (spec is None or spec.origin != file) and not is_installed(file)


def _reduce_module(module: ModuleType) -> Reduced | None:
    if type(module).__name__ == "_OpNamespace":
        return imported, ("torch", module.__name__.removeprefix("torch."))
    if _is_loose_extension(module):
        return _extension, (module.__name__, module.__file__)
    if sys.modules.get(module.__name__) is module:
        return importlib.import_module, (module.__name__,)
    return None


def _reduce_builtin(function: Any) -> Reduced | None:
    name = function.__name__
    if not isinstance(function.__module__, str):
        return None
    homes: list[Any] = [sys.modules.get(function.__module__)]
    if homes[0] is None:
        homes = [one for one in gc.get_objects() if type(one) is ModuleType]
    for module in homes:
        if vars(module).get(name) is function and _is_loose_extension(module):
            return getattr, (module, name)
    return None


def _compile(function: Any, backend: Any, fullgraph: bool, dynamic: bool | None) -> Any:
    dynamo = importlib.import_module("torch._dynamo")
    return dynamo.optimize(backend, nopython=fullgraph, dynamic=dynamic)(function)


def _reduce_compiled(function: FunctionType) -> Reduced | None:
    """What torch.compile or torch.compiler.disable made of a function."""
    if not function.__code__.co_filename.endswith("/_dynamo/eval_frame.py"):
        return None
    original = vars(function).get("_torchdynamo_orig_callable")
    if original is None:
        return None
    if not is_users_function(inspect.unwrap(original)) and _is_at_home(function, function):
        return None
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    context = cells["self"].cell_contents
    if context.callback is None:
        return imported("torch", "compiler.disable"), (original,)
    backend = context.callback
    while inner := vars(backend).get("_torchdynamo_orig_backend"):
        backend = inner
    return _compile, (original, backend, context.fullgraph, context._dynamic)


def _is_at_home(value: Any, function: Any) -> bool:
    """Whether the function's module has this value under the function's name."""
    return getattr(sys.modules.get(function.__module__), function.__name__, None) is value


def _jit(kind: Any, function: Any, options: dict[str, Any], hooks: list[Any]) -> Any:
    kernel = kind(function, **options)
    if hooks:
        kernel.pre_run_hooks = hooks
    return kernel


def _reduce_triton(kernel: Any) -> Reduced | None:
    """A JIT function, or an autotuner or heuristics around one."""
    function = kernel
    while hasattr(function, "fn"):
        function = function.fn
    if not isinstance(function, FunctionType):
        return None
    if not is_users_function(function) and _is_at_home(kernel, function):
        return imported, (function.__module__, function.__name__)
    if kernel.fn is not function:
        return None
    options = {}
    if hasattr(kernel, "device_caches"):
        options = {name: getattr(kernel, name) for name in (*_JIT_OPTIONS, "launch_metadata")}
        options["repr"] = kernel._repr
    return _jit, (type(kernel), function, options, getattr(kernel, "pre_run_hooks", []))


def _jax_device(platform: str, number: int) -> Any:
    return next(one for one in imported("jax", "devices")(platform) if one.id == number)


def reduce(value: Any) -> Reduced | None:
    """None for a value that needs nothing special."""
    kind = type(value)
    if kind is FunctionType:
        return _reduce_compiled(value)
    if kind is BuiltinFunctionType:
        return _reduce_builtin(value)
    if kind in _LOCKS:
        return _new_lock, (_LOCKS[kind] is threading.RLock,)
    if kind is _CACHED_FUNCTION and is_users_function(value.__wrapped__):
        return _cached, (value.__wrapped__, value.cache_parameters())
    if issubclass(kind, ModuleType):
        return _reduce_module(value)
    home = str(kind.__module__)
    if home.startswith("triton.runtime."):
        return _reduce_triton(value)
    if home.startswith("jaxlib") and kind.__name__ == "Device":
        return _jax_device, (value.platform, value.id)
    if home.startswith("torch._library.") and kind.__name__ == "CustomOpDef":
        return imported, (value._init_fn.__module__, value._init_fn.__qualname__)
    if home == "torch._ops" and kind.__name__ in ("OpOverload", "OpOverloadPacket"):
        return imported, ("torch", f"ops.{value}")
    if issubclass(kind, ctypes.CDLL):
        raise pickle.PicklingError("a ctypes library belongs to the process that loaded it")
    if hasattr(kind, "_compiled_call_impl") and value._compiled_call_impl is not None:
        raise pickle.PicklingError("a pickled module forgets its .compile(), and would run eagerly")
    return None
