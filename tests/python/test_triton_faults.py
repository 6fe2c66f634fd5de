"""Faults that are planted in Triton kernels, and checked against references in PyTorch."""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F

import opsweep

SOURCE = Path(__file__).with_name("triton_kernels.py").read_text()


def rotate(x, cos, sin):
    x1, x2, cos, sin = x[:, :, 0], x[:, :, 1], cos[:, None], sin[:, None]
    return torch.stack([x1 * cos - x2 * sin, x2 * cos + x1 * sin], dim=2)


# Each function's signature, its reference, and the options of its check.
CHECKS = {
    "swiglu": (
        "(a[...,N], b[...,N]) -> y[...,N]",
        lambda a, b: F.silu(a) * b,
        {"backward": True},
    ),
    "rms_norm": (
        "(x[...,N], w[N]) -> y[...,N]",
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
        {"strided": True},
    ),
    "softmax": (
        "(x[...,N]) -> y[...,N]",
        lambda x: torch.softmax(x, -1),
        {"max_dim": (0, -1, 1024)},
    ),
    "matmul": ("(a[M,K], b[K,N]) -> c[M,N]", lambda a, b: a @ b, {}),
    "rope": ("(x[S,H,2,D], cos[S,D], sin[S,D]) -> y[S,H,2,D]", rotate, {}),
    "column_sum": ("(x[M,N]) -> y[N]", lambda x: x.sum(0), {}),
}


class Fault(NamedTuple):
    function: str
    right: str
    wrong: str
    cause: str
    says: str = ""  # a pattern
    line: str = ""  # text on the line that the finding must name


FAULTS = {
    "a store has no mask": Fault(
        "swiglu",
        "tl.sigmoid(a) * b, at < n)",
        "tl.sigmoid(a) * b)",
        "out_of_bounds",
        says="wr.* of y_ptr",
        line="tl.sigmoid(a) * b)",
    ),
    "a gradient lacks a term": Fault(
        "swiglu", "s * (1 + a * (1 - s))", "s", "wrong_value", says=r"cause +da "
    ),
    "a load whose extra values are unused has no mask": Fault(
        "rms_norm",
        "tl.load(w_ptr + at, at < n)",
        "tl.load(w_ptr + at)",
        "out_of_bounds",
        says="read .* of w_ptr",
        line="tl.load(w_ptr + at)",
    ),
    "the output is given the stride of the input": Fault(
        "rms_norm",
        "y_ptr += row * n",
        "y_ptr += row * x_stride",
        "out_of_bounds",
        says="of y_ptr",
        line="x * scale * w",
    ),
    "padding counts as zeros": Fault("softmax", '-float("inf")', "0.0", "wrong_value"),
    "the maximum is not subtracted": Fault("softmax", "x - tl.max(x)", "x", "special_value"),
    "the accumulator is bf16": Fault(
        "matmul",
        "c = tl.dot(a, b, c)",
        "c = tl.dot(a, b, c).to(tl.bfloat16).to(tl.float32)",
        "wrong_value",
    ),
    "a step suits all autotune configs but one": Fault(
        "matmul",
        "range(0, k, TILE_K)",
        "range(0, k, 32)",
        "wrong_value",
        says=r"autotune config matmul_kernel\(TILE=32, TILE_K=16",
    ),
    "the grid is rounded down": Fault(
        "matmul", 'triton.cdiv(n, config["TILE"])', 'n // config["TILE"]', "unwritten_output"
    ),
    "the grid is rounded down, with gradients": Fault(
        "swiglu",
        "swiglu_kernel[(triton.cdiv(n, 256),)]",
        "swiglu_kernel[(max(n // 256, 1),)]",
        "unwritten_output",
    ),
    "the input is overwritten": Fault(
        "rope", "rotated = torch.empty_like(x)", "rotated = x", "input_modified", says="input x"
    ),
    "programs add without an atomic": Fault(
        "column_sum",
        'tl.atomic_add(sums_ptr + at, part, at < n, sem="relaxed")',
        "tl.store(sums_ptr + at, tl.load(sums_ptr + at, at < n) + part, at < n)",
        "race",
        says="of sums_ptr",
        line="tl.store(sums_ptr",
    ),
    "the sums do not start at zero": Fault(
        "column_sum",
        "torch.zeros(n,",
        "torch.empty(n,",
        "uninitialized_read",
        line="tl.atomic_add(sums_ptr",
    ),
}


def planted(fault):
    assert SOURCE.count(fault.right) == 1
    return SOURCE.replace(fault.right, fault.wrong)


def check(function, source, seed=11):
    """Writes the source to kernels.py, and checks one of its functions."""
    path = Path("kernels.py").resolve()
    path.write_text(source)
    spec = importlib.util.spec_from_file_location("kernels", path)
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    signature, reference, options = CHECKS[function]
    op = opsweep.operator(f"my_{function}{signature}", reference)
    options = {"dtype": "bf16", "device": "sim", "seed": seed, "fail_fast": True, **options}
    return opsweep.check(op, getattr(kernels, function), **options)


def finding_of(fault, **options):
    with pytest.raises(opsweep.Failure) as caught:
        check(fault.function, planted(fault), **options)
    found = [one for one in caught.value.findings if one.cause == fault.cause]
    assert found, caught.value
    return found[0]


def location_of(fault):
    lines = planted(fault).splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if fault.line in line)
    return rf"kernels\.py:{number}\b"


@pytest.mark.parametrize("function", CHECKS)
def test_the_correct_kernel_passes(function):
    result = check(function, SOURCE)
    assert result.cases >= 200 and result.judged > result.not_judged


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_with_its_cause_and_line(fault):
    text = str(finding_of(fault))
    assert re.search(fault.says, text), text
    if fault.line:
        assert re.search(location_of(fault), text), text


@pytest.mark.parametrize("name", ["a gradient lacks a term", "programs add without an atomic"])
def test_a_seed_file_replays_in_a_process_that_has_no_reference(python, name):
    fault = FAULTS[name]
    script = f"""
        import sys, fixed, kernels
        for module in kernels, fixed:
            try:
                opsweep.replay(sys.argv[1], module.{fault.function}, device="sim")
                print("pass")
            except opsweep.Failure as failure:
                print(*(finding.cause for finding in failure.findings))
        """
    Path("fixed.py").write_text(SOURCE)
    done = python("replay.py", finding_of(fault).seed_file, replay=script)
    assert done.stdout == f"{fault.cause}\npass\n"
