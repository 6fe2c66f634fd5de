"""A function behaves in its worker as it would in the process that checks it."""

import concurrent.futures
import csv
import functools
import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
import threading
import warnings

import numpy as np
import pytest
import torch

import opsweep

QUICK = {"cases": 5, "seed": 11, "seeds": None}
OFFSET = 0
CALLS = 0


def shifted_floor(x):
    return np.floor(x) + OFFSET if OFFSET else np.floor(x)


def passes(op, function, **options):
    """In a worker."""
    try:
        text = str(opsweep.check(op, function, **QUICK, **options))
    except opsweep.Failure as failure:
        assert "launch_error" not in str(failure)
        text = str(failure)
    assert "in this process" not in text
    return "FAIL" not in text


@pytest.fixture
def module(tmp_path, monkeypatch):
    def make(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]
        return importlib.import_module(name)

    return make


def test_monkeypatches_hold(either_start, monkeypatch, module):
    kernels = module(
        "kernels", "import numpy\nNAME = 'floor'\nrun = lambda x: vars(numpy)[NAME](x)"
    )
    for function, patch in [
        (shifted_floor, (sys.modules[__name__], "OFFSET", 1)),
        (lambda x: kernels.run(x), (kernels, "NAME", "ceil")),
        (kernels.run, (np, "floor", lambda x: np.ceil(x))),
    ]:
        assert passes("floor", function)
        with monkeypatch.context() as patches:
            patches.setattr(*patch)
            assert not passes("floor", function)


def test_global_settings_hold(either_start, monkeypatch):
    def settings():
        return (
            torch.is_autocast_enabled("cpu"),
            torch.is_grad_enabled(),
            torch.backends.cudnn.allow_tf32,
            torch.backends.cuda.matmul.allow_tf32,
            os.getcwd(),
        )

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    seen = set()
    with torch.autocast("cpu"), torch.no_grad():
        assert passes("floor", lambda x: seen.add(settings()) or x.floor(), library="torch")
    assert seen == {(True, False, False, True, os.getcwd())}


def test_what_a_function_records_comes_back(either_start):
    class Spy:
        calls = 0

        def __call__(self, x):
            global CALLS
            nonlocal calls
            CALLS, calls, self.calls = CALLS + 1, calls + 1, self.calls + 1
            shapes.append(x.shape)
            counts[x.dtype.name] = counts.get(x.dtype.name, 0) + 1
            counts["all"] = counts.get("all", 0) + 1
            return np.floor(x)

    calls, shapes, counts, spy, before = 0, ["earlier"], {}, Spy(), CALLS
    assert passes("floor", spy, dtype=["f32", "f64"])
    assert shapes.pop(0) == "earlier" and calls >= 10
    assert calls == spy.calls == CALLS - before == len(shapes)
    assert calls == counts["all"] == counts["float32"] + counts["float64"]


def test_sums_add_up_over_workers_and_a_maximum_does_not(either_start):
    def floor(x):
        nonlocal elements
        sizes.append(x.size)
        elements += x.size
        total[0] += x.size
        stats["bytes"] = stats.get("bytes", 0) + 8 * x.size
        stats["largest"] = max(stats["largest"], x.size)
        return np.floor(x)

    sizes, elements, total, stats = [], 7, [0], {"largest": 0}
    assert passes("floor", floor, dtype=["f32", "f16", "f64"])
    assert elements - 7 == total[0] == sum(sizes)
    assert stats == {"bytes": 8 * sum(sizes), "largest": max(sizes)}


def test_what_is_written_to_a_file_is_there_once(tmp_path):
    with open("log", "w") as log:
        log.write("header\n")
        write = csv.writer(log, lineterminator="\n").writerow
        calls = []
        assert passes("floor", lambda x: calls.append(write("x")) or np.floor(x), dtype="f32,f64")
        log.write("footer\n")
    assert (tmp_path / "log").read_text().split() == ["header", *"x" * len(calls), "footer"]


def test_a_file_that_the_function_opens_and_keeps_is_flushed(either_start, tmp_path):
    kept = []

    def floor(x):
        kept.append(open("log", "a"))
        kept[-1].write("x")
        return np.floor(x)

    assert passes("floor", floor) and "xxxxx" in (tmp_path / "log").read_text()


def test_a_functions_own_state_is_not_left_half_copied():
    def floor(x):
        nonlocal room, workspace
        if x.size > room:
            room, workspace = x.size, torch.empty(x.size)
        return np.floor(x, out=workspace.numpy()[: x.size].reshape(x.shape))

    room, workspace, blocks = 0, torch.empty(0), {}
    assert passes("floor", floor) and passes("floor", floor) and room == 0
    assert passes("floor", lambda x: blocks.setdefault(0, 128) and np.floor(x), dtype="f32,f64")
    assert blocks == {0: 128}


def test_prints_warnings_and_skips_reach_the_caller(either_start, capsys):
    def floor(x):
        print("é", end="")
        os.write(2, b"native")
        warnings.warn("careful", FutureWarning)
        return np.floor(x)

    with pytest.warns(FutureWarning, match="careful"):
        assert passes("floor", floor)
    printed = capsys.readouterr()
    assert "ééééé" in printed.out and "native" in printed.err
    with pytest.raises(opsweep.Failure, match="raised FutureWarning"):
        opsweep.check("floor", floor, **QUICK)
    with pytest.raises(pytest.skip.Exception, match="not today"):
        opsweep.check("floor", lambda x: pytest.skip("not today"))


def test_modules_compiled_functions_locks_and_caches_go_to_a_worker(no_fork):
    def doubling(graph, example):
        return lambda *inputs: [2 * y for y in graph(*inputs)]

    lock = threading.Lock()
    pick = functools.cache(lambda: torch.relu)

    def locked(x):
        with lock:
            return pick()(x)

    options = {"library": "torch", "shape": 9, "fail_fast": True}
    assert passes("relu", locked, **options)
    assert passes("relu", torch.nn.Sequential(torch.nn.ReLU()), **options)
    assert passes("relu", torch.compile(lambda x: x.relu(), backend="eager"), **options)
    assert not passes("relu", torch.compile(lambda x: x.relu(), backend=doubling), **options)


def test_a_global_that_cannot_be_pickled_is_imported(no_fork, module):
    text = "import numpy, ctypes\nlibm = ctypes.CDLL('libm.so.6')\n"
    kernels = module("with_library", text + "floor = lambda x: libm.floor and numpy.floor(x)")
    assert passes("floor", kernels.floor)


def test_a_module_that_checks_as_it_is_imported_starts_no_chain_of_workers(no_fork, module):
    text = """import ctypes, numpy, opsweep
libm = ctypes.CDLL("libm.so.6")
result = opsweep.check("floor", lambda x: libm and numpy.floor(x), cases=2, seed=1)
"""
    assert "makes a check as it is imported" in str(module("checks", text).result)


def test_a_custom_operator_is_registered_in_the_worker(no_fork, module):
    text = """import torch
@torch.library.custom_op("worker_test::rectify", mutates_args=())
def rectify(x: torch.Tensor) -> torch.Tensor:
    return x.relu()
def by_name(x):
    return torch.ops.worker_test.rectify(x)
"""
    kernels = module("custom", text)
    assert passes("relu", kernels.rectify, library="torch")
    assert passes("relu", kernels.by_name, library="torch")


def test_an_extension_that_no_import_would_find_is_loaded_from_its_file(no_fork, tmp_path, module):
    """As load_inline leaves one, without its minutes of compiling."""
    source = """#include <Python.h>
        static PyObject* same(PyObject* self, PyObject* x) { return Py_NewRef(x); }
        static PyMethodDef methods[] = {{"same", same, METH_O}, {0}};
        static PyModuleDef loose = {PyModuleDef_HEAD_INIT, "loose", 0, 0, methods};
        PyMODINIT_FUNC PyInit_loose(void) { return PyModuleDef_Init(&loose); }"""
    (tmp_path / "built").mkdir()
    module("loose", "")  # the script that builds one often has its name
    command = ["cc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-xc", "-"]
    subprocess.run([*command, "-o", "built/loose.so"], input=source, text=True, check=True)
    spec = importlib.util.spec_from_file_location("loose", tmp_path / "built/loose.so")
    loose = sys.modules["loose"] = importlib.util.module_from_spec(spec)
    assert passes("floor", lambda x: loose.same(np.floor(x)))
    assert not passes("floor", loose.same)


def test_what_cannot_be_sent_runs_in_the_caller_and_says_so(no_fork):
    numbers = (n for n in range(100))
    result = opsweep.check("floor", lambda x: (next(numbers), np.floor(x))[1], **QUICK)
    assert "it ran in this process" in str(result) and "generator" in str(result)


def test_a_function_may_use_the_callers_thread_pool():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(abs, 1).result()
        opsweep.check("floor", lambda x: pool.submit(np.floor, x).result(), timeout=5, **QUICK)


def test_isolation_can_be_turned_off():
    def processes(**options):
        seen = set()
        opsweep.check("floor", lambda x: seen.add(os.getpid()) or np.floor(x), **QUICK, **options)
        return seen

    assert processes(isolate=False) == {os.getpid()}
    assert len(processes() - {os.getpid()}) == 1


def test_a_scripts_functions_run_after_openmp_and_after_jax(python):
    script = """
        import json, torch
        print("the script ran")
        parents = []
        def add(a, b):
            parents.append(os.getppid())
            torch.ones(1 << 17).exp()
            return a + b
        def is_forked():
            opsweep.check("add", add, library="torch", cases=3, seed=1, timeout=10)
            return parents[-1] == os.getpid()
        torch.ones(1 << 17).exp()
        first = is_forked()
        import jax
        jax.numpy.ones(2) + 1
        options = dict(shape=3, cases=3, seed=1, flushes_subnormals=True, timeout=10)
        print(opsweep.check("add", jax.jit(lambda a, b: a + b), library="jax", **options))
        print(json.dumps([first, is_forked()]))
        """
    printed = python("-W", "error", "a.py", a=script).stdout
    assert printed.count("the script ran") == 1 and "in this process" not in printed
    assert json.loads(printed.splitlines()[-1]) == [True, False], printed


def test_a_check_leaves_no_process_or_descriptor(either_start):
    seen = set()
    opsweep.check("floor", np.floor, **QUICK)
    descriptors = len(os.listdir("/proc/self/fd"))
    opsweep.check("floor", lambda x: seen.add(os.getpid()) or np.floor(x), **QUICK)
    with pytest.raises(opsweep.Failure):
        opsweep.check("floor", lambda x: os.abort(), fail_fast=True, shape=1, **QUICK)
    with pytest.raises(ValueError, match="cannot go to device"):
        opsweep.check("floor", np.floor, device="cuda")
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    assert not os.path.exists(f"/proc/{seen.pop()}")
