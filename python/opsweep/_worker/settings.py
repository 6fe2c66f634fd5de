"""The caller's global settings, for a worker that is no fork of it and so did not inherit them."""

import contextlib
import ctypes
import functools
import importlib
import linecache
import operator
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

_SCALARS = (bool, int, float, str, type(None))
_FENV_BYTES = 64  # room for a fenv_t, which says whether the processor flushes subnormals
_libm = ctypes.CDLL("libm.so.6")

_TORCH_GETTERS_AND_SETTERS = [
    ("get_default_dtype", "set_default_dtype"),
    ("get_default_device", "set_default_device"),
    ("get_num_threads", "set_num_threads"),
    ("is_grad_enabled", "set_grad_enabled"),
    ("is_anomaly_enabled", "set_anomaly_enabled"),
    ("get_float32_matmul_precision", "set_float32_matmul_precision"),
    ("get_deterministic_debug_mode", "set_deterministic_debug_mode"),
    *(
        (f"backends.cuda.{kind}_sdp_enabled", f"backends.cuda.enable_{kind}_sdp")
        for kind in ("flash", "mem_efficient", "math", "cudnn")
    ),
]
_TORCH_BACKEND_FLAGS = {
    "": ["fp32_precision"],
    ".cuda.matmul": [
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
        "allow_fp16_accumulation",
        "fp32_precision",
    ],
    ".cudnn": ["enabled", "benchmark", "deterministic", "allow_tf32"],
    ".cudnn.conv": ["fp32_precision"],
    ".mkldnn": ["enabled", "deterministic"],
}
_CONFIG_MODULES = ("torch._dynamo.config", "torch._inductor.config", "torch._functorch.config")
# These change no result, and a worker on the simulator has its own.
_OWN_OPTIONS = ("compile_threads", "use_static_cuda_launcher")

# No library reads these as it is imported, so they need no new fork server.
CHANGING_VARIABLES = {"PYTEST_CURRENT_TEST", "OPSWEEP_SEED"}


class Process(NamedTuple):
    folder: str
    path: list[str]
    arguments: list[str]
    environment: dict[str, str]  # beyond the fork server's
    sources: dict[str, Any]  # of code that has no file, such as a notebook's


def of_process(more_environment: Mapping[str, str]) -> Process:
    sources = {
        name: entry
        for name, entry in linecache.cache.copy().items()
        if len(entry) == 4 and entry[1] is None
    }
    environment = {name: os.environ[name] for name in CHANGING_VARIABLES & os.environ.keys()}
    environment.update(more_environment)
    return Process(os.getcwd(), list(map(str, sys.path)), sys.argv, environment, sources)


def apply_to_process(process: Process) -> None:
    os.chdir(process.folder)
    sys.path[:] = process.path
    sys.argv = process.arguments
    os.environ.update(process.environment)
    linecache.cache.update(process.sources)
    importlib.invalidate_caches()


Setting = tuple[Callable[[], Any], Callable[[Any], Any]]  # a getter and a setter


def _torch_settings(torch: Any) -> dict[str, Setting]:
    def at(path: str) -> Any:
        return operator.attrgetter(path)(torch)

    def called(getter: str, setter: str, *device: str) -> Setting:
        return lambda: at(getter)(*device), lambda value: at(setter)(*device, value)

    def flag(owner: str, name: str) -> Setting:
        return lambda: getattr(at(owner), name), lambda value: setattr(at(owner), name, value)

    found = {getter: called(getter, setter) for getter, setter in _TORCH_GETTERS_AND_SETTERS}
    for owner, names in _TORCH_BACKEND_FLAGS.items():
        found |= {f"{owner}.{name}": flag(f"backends{owner}", name) for name in names}
    for device in ("cpu", "cuda"):
        found[f"autocast {device}"] = called("is_autocast_enabled", "set_autocast_enabled", device)
        found[f"dtype {device}"] = called("get_autocast_dtype", "set_autocast_dtype", device)
    found["inference"] = torch.is_inference_mode_enabled, lambda _: _enter(torch.inference_mode())
    found["gpu"] = (
        lambda: torch.cuda.current_device() if torch.cuda.is_initialized() else 0,
        torch.cuda.set_device,
    )
    return found


_enter = contextlib.ExitStack().enter_context  # for the rest of the worker's life


def _settings_of(name: str) -> dict[str, Setting]:
    module = importlib.import_module(name)
    if name == "torch":
        return _torch_settings(module)
    is_jax = name == "jax"
    values = module.config.values if is_jax else module.get_config_copy()
    update = module.config.update if is_jax else functools.partial(setattr, module)
    return {
        key: (functools.partial(values.get, key), functools.partial(update, key))
        for key, value in values.items()
        if isinstance(value, _SCALARS) and key not in _OWN_OPTIONS
    }


def _values(settings: Mapping[str, Setting]) -> dict[str, Any]:
    values = {}
    for key, (get, _) in settings.items():
        # Each version of PyTorch has only some, and refuses to read old ones once new ones are set.
        with contextlib.suppress(AttributeError, RuntimeError, TypeError):
            values[key] = get()
    return values


class Libraries(NamedTuple):
    values: dict[str, dict[str, Any]]  # by module
    warning_filters: list[Any]
    arithmetic: bytes


def of_libraries() -> Libraries:
    loaded = [name for name in ("torch", *_CONFIG_MODULES, "jax") if name in sys.modules]
    arithmetic = ctypes.create_string_buffer(_FENV_BYTES)
    _libm.fegetenv(arithmetic)
    # A library adds the filters for its own categories as it is imported.
    filters = [one for one in warnings.filters if one[2].__module__ == "builtins"]
    return Libraries(
        {name: _values(_settings_of(name)) for name in loaded}, filters, arithmetic.raw
    )


def apply_to_libraries(libraries: Libraries) -> None:
    for name, wanted in libraries.values.items():
        settings = _settings_of(name)
        for key in [key for key in settings if key in wanted]:
            if _values({key: settings[key]}).get(key) != wanted[key]:
                settings[key][1](wanted[key])
    own = [one for one in warnings.filters if one[2].__module__ != "builtins"]
    warnings.resetwarnings()
    warnings.filters.extend([*own, *libraries.warning_filters])  # type: ignore[attr-defined]
    _libm.fesetenv(libraries.arithmetic)
