"""Faults that opsweep plants in Triton kernels, and where a NaN of theirs comes from."""

import json
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import opsweep

LINES = Path(__file__).read_text().splitlines()
OPTIONS = {"dtype": "f32", "seed": 1, "cases": 30, "not_empty": True, "dim": (0, -1, [24, 50])}


def marked(comment):
    (number,) = (n for n, line in enumerate(LINES, 1) if line.endswith(f"# {comment}"))
    return f"{Path(__file__).name}:{number}"


@triton.jit
def softmax_kernel(x_ptr, y_ptr, n, SHIFTS: tl.constexpr):
    at = tl.arange(0, 64)
    row = tl.program_id(0) * n
    x = tl.load(x_ptr + row + at, mask=at < n, other=-float("inf")).to(tl.float32)
    if SHIFTS:
        x -= tl.max(x)
    e = tl.exp(x)  # the exponential
    tl.store(y_ptr + row + at, e / tl.sum(e), mask=at < n)  # the store


def softmax(x, axis, shifts=True):
    y = torch.empty_like(x)
    softmax_kernel[(x.numel() // x.shape[-1],)](x, y, x.shape[-1], shifts)
    return y


def test_a_default_sweep_kills_a_triton_kernels_mutants_and_a_loose_one_does_not():
    tight = opsweep.mutate("softmax", softmax, out="results", **OPTIONS)
    assert tight.mutation.killed >= 8 and not tight.mutation.survivors
    assert tight.mutation.mutants == tight.mutation.killed + len(tight.mutation.unchanged)
    assert "that change any bit" in str(tight)
    document = json.loads(Path("results/results.json").read_text())
    assert document["kernels"][0]["mutation"]["killed"] == tight.mutation.killed

    tight, loose = (
        opsweep.mutate("softmax", softmax, **OPTIONS | {"dtype": "f16"} | declared).mutation
        for declared in ({}, {"ulps": 2})
    )
    assert not tight.survivors
    (rounding,) = loose.survivors
    assert rounding.source.endswith(marked("the store")) and "toward zero" in rounding.change
    assert rounding.allowed_by == ("ulps=2",)


def test_shards_divide_the_mutants_and_a_budget_leaves_some():
    options = OPTIONS | {"cases": 4}
    whole = opsweep.mutate("softmax", softmax, **options).mutation
    parts = [opsweep.mutate("softmax", softmax, shard=(i, 2), **options).mutation for i in (1, 2)]
    assert sum(part.mutants for part in parts) == whole.mutants
    assert sum(part.killed for part in parts) == whole.killed
    assert opsweep.mutate("softmax", softmax, budget=1e-3, **options).mutation.untried > 0


def test_a_function_that_fails_gets_no_score():
    def unshifted(x, axis):
        return softmax(x, axis, shifts=False)

    with pytest.raises(opsweep.Failure, match="no mutation score"):
        opsweep.mutate("softmax", unshifted, **OPTIONS)


def test_a_nan_is_followed_back_to_its_line_of_python(failure_of):
    def raised(x, axis):
        return softmax(x.abs() + 100, axis, shifts=False)

    failure = failure_of("softmax", raised, device="sim", finite_inputs=True, **OPTIONS)
    (origin,) = (one.origin for one in failure.findings if one.cause == "special_value")
    assert marked("the exponential") in origin and " made inf from " in origin


def test_a_nan_that_pytorch_wrote_over_a_kernels_has_no_origin(failure_of):
    def overwritten(x, axis):
        return softmax(x.abs() + 100, axis, shifts=False).fill_(float("nan"))

    failure = failure_of("softmax", overwritten, device="sim", finite_inputs=True, **OPTIONS)
    assert failure.findings and not any(one.origin for one in failure.findings)


def test_a_function_with_no_kernel_of_its_own_gets_no_score():
    with pytest.raises(opsweep.NoVerdict, match="no device code of yours"):
        opsweep.mutate("softmax", lambda x, axis: x.softmax(axis), **OPTIONS)


@pytest.mark.parametrize(
    "keywords",
    [
        {"device": "cpu"},
        {"shard": (3, 2)},
        {"shard": "1/2"},
        {"shard": (1, 2), "seed": None},
        {"budget": 0},
    ],
)
def test_a_wrong_call_is_refused(keywords):
    with pytest.raises((TypeError, ValueError), match="simulator|shard|budget"):
        opsweep.mutate("softmax", softmax, **OPTIONS | keywords)
