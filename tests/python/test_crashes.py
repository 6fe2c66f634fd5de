"""A crash, a hang or a sticky CUDA error costs one case."""

import ctypes
import inspect
import os
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import opsweep
from opsweep._worker import endings

pytestmark = pytest.mark.usefixtures("either_start")


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (os.abort, "the worker died of SIGABRT (Aborted)"),
        (lambda: ctypes.string_at(0), "the worker died of SIGSEGV (Segmentation fault)"),
        (lambda: os._exit(0), "your function ended the worker with exit code 0"),
        (lambda: sys.exit(3), "your function ended the worker with exit code 3"),
    ],
)
def test_a_crash_is_shrunk_and_hides_no_other_fault(failure_of, die, message):
    def floor(x):
        if x.size > 40:
            print("last words", file=sys.stderr)
            die()
        return np.trunc(x)

    failure = failure_of("floor", floor, cases=30)
    (crash,) = [one for one in failure.findings if one.cause == "crash"]
    assert (crash.message, crash.shrunk_elements) == (message, 41)
    assert "last words" in str(crash) and "die()" in str(crash) and "of 30 cases" in str(crash)
    assert "_caller.py" not in str(crash) and "failure_of(" not in str(crash)
    assert len(failure.findings) > 1
    with pytest.raises(opsweep.Failure, match="^crash in"):
        opsweep.replay(crash.seed_file, floor)
    opsweep.replay(crash.seed_file, np.floor)


def test_a_hang_is_a_timeout_at_its_line(failure_of):
    def floor(x):
        while x.size:
            time.sleep(1)
        return x

    (hang,) = failure_of("floor", floor, timeout=0.2, fail_fast=True).findings
    assert (hang.cause, hang.message) == ("timeout", "it did not finish within 0.2 s")
    assert line_of(floor, "sleep") in str(hang) and "timeout=0.2" in hang.replay


@pytest.mark.parametrize("ending", ["timeout", "crash", "Ctrl-C"])
def test_a_functions_processes_end_with_its_worker(ending):
    caller = os.getpid()
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)

    def floor(x):
        with open("held", "w") as file:
            child = subprocess.Popen(["sleep", "60"], stdout=file)
        if ending == "Ctrl-C":
            os.kill(caller, signal.SIGINT)
        os.abort() if ending == "crash" else child.wait()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt if ending == "Ctrl-C" else opsweep.Failure):
        opsweep.check("floor", floor, timeout=0.2, shape=1, cases=1, seed=1)
    signal.signal(signal.SIGINT, previous)
    has_no_writer = select.select([held], [], [], 10)[0]
    os.close(held)
    assert has_no_writer


def test_time_in_an_import_or_a_compiler_is_no_hang(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time\ntime.sleep(1.5)")
    monkeypatch.syspath_prepend(tmp_path)

    def floor(x):
        import slow_to_import  # noqa: F401

        return np.floor(x)

    opsweep.check("floor", floor, cases=1, seed=1, timeout=0.8)
    frame = '  File "/site-packages/triton/{}.py", line 1 in f'
    assert endings.is_compiling(frame.format("compiler/compiler"))
    assert not endings.is_compiling(frame.format("runtime/jit"))


def test_a_worker_that_is_killed_from_outside_is_replaced(tmp_path):
    def floor(x):
        if not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.floor(x)

    assert opsweep.check("floor", floor, cases=5, seed=1).cases == 5
    with pytest.raises(opsweep.NoVerdict, match="SIGKILL from outside") as caught:
        opsweep.check("floor", lambda x: os.kill(os.getpid(), signal.SIGKILL))
    assert caught.value.reason_code == "killed"


def lose_device(text):
    """As CUDA does: every later call in the process fails."""

    def lost(*_):
        raise RuntimeError(text)

    torch.from_dlpack = torch.Tensor.cpu = lost
    return lost


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CUDA error: an illegal memory access was encountered", "out_of_bounds"),
        ("Triton Error [CUDA]: misaligned address", "misaligned"),
        ("CUDA error: device-side assert triggered", "crash"),
        ("the device is gone", "launch_error"),
    ],
)
def test_a_sticky_error_has_a_cuda_kernels_cause_and_later_checks_run(failure_of, text, cause):
    def add(a, b):
        if a.numel() == 2:
            lose_device(text)()
        return a + b

    options = {"library": "torch", "shape": 2, "cases": 3}
    (finding,) = failure_of("add", add, **options).findings
    assert (finding.cause, finding.count, finding.shrunk_elements) == (cause, 3, 2)
    assert "lose_device(text)()" in str(finding) and "FLAKY" not in str(finding)
    opsweep.check("add", torch.add, seeds=None, **options)


def test_an_error_that_shows_only_at_the_copy_is_found_at_its_launch(failure_of):
    def add(a, b):
        if a.numel() > 4:
            fail = lose_device("CUDA error: an illegal memory access was encountered")
            if os.environ.get("CUDA_LAUNCH_BLOCKING"):
                fail()
        return a + b

    (finding,) = failure_of("add", add, library="torch", fail_fast=True).findings
    assert (finding.cause, finding.shrunk_elements) == ("out_of_bounds", 5)
    assert " fail()" in str(finding)
    assert "CUDA_LAUNCH_BLOCKING" not in os.environ


def test_a_gpu_that_is_out_of_memory_gives_no_verdict():
    def add(a, b):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")

    with pytest.raises(opsweep.NoVerdict, match="out_of_memory"):
        opsweep.check("add", add)
