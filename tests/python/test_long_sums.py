"""A pass that rests on the worst case of a long sum says so, and a right result passes quietly."""

import numpy as np
import pytest
import torch

import opsweep

pytestmark = pytest.mark.filterwarnings("error")
RANDOM = np.random.default_rng(1)
TERMS = RANDOM.random(3_000_000, np.float32)
A = RANDOM.standard_normal((4, 16384), np.float32)
B = RANDOM.standard_normal((16384, 4), np.float32)


def total(factor):
    return np.asarray(TERMS.sum() * np.float32(factor))


def test_a_gross_error_in_a_sum_too_long_to_measure_is_no_pass():
    with pytest.raises(opsweep.NoVerdict, match="depth=lambda n: N, or give rtol=") as caught:
        opsweep.assert_matches("sum", TERMS, total(0.9))
    assert caught.value.reason_code == "bound_too_wide"
    for declared in {"depth": lambda n: 64}, {"rtol": 1e-4}:
        with pytest.raises(opsweep.Failure):
            opsweep.assert_matches("sum", TERMS, total(0.9), **declared)
    opsweep.assert_matches("sum", TERMS, total(0.9), depth=lambda n: n)


def test_a_long_product_that_drops_a_few_terms_fails():
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches("matmul", [A, B], A[:, :-8] @ B[:-8])


def test_a_smaller_error_is_warned_of():
    with pytest.warns(UserWarning, match="more than rounding usually gives"):
        assert "depth=" in str(opsweep.assert_matches("sum", TERMS, total(0.995)))


def test_compare_has_the_same_rule(python):
    np.save("x.npy", TERMS)
    for factor, code in (1, 0), (0.995, 0), (0.9, 3):
        np.save("y.npy", total(factor))
        ended = python("-m", "opsweep", "compare", "sum", "--in", "x.npy", "--got", "y.npy")
        assert ended.returncode == code
        assert ("--declare 'depth(N)'" in ended.stdout) == (factor != 1)


def test_a_sum_that_cancels_to_nothing_neither_fails_nor_proves_anything():
    for x in np.sort(TERMS - TERMS.mean()), A[0] - A[0].mean():
        with pytest.raises(opsweep.NoVerdict, match="the bound would accept zeros"):
            opsweep.assert_matches("sum", x, np.asarray(x.sum()))


def test_numpys_sums_pass():
    for x in TERMS, np.sort(TERMS - np.float32(0.49)), A[0]:
        opsweep.assert_matches("sum", x, np.asarray(x.sum()))
    columns = TERMS.reshape(-1, 30)  # each has one running total
    opsweep.assert_matches("sum", columns, columns.sum(0), axis=0)
    equal = np.full((30_000, 2), 0.1, np.float32)
    opsweep.assert_matches("sum", equal, equal.sum(0), axis=0)
    opsweep.assert_matches("matmul", [A, B], A @ B)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_torchs_sums_pass(dtype):
    a, b = torch.tensor(A).to(dtype), torch.tensor(B).to(dtype)
    opsweep.assert_matches("matmul", [a, b], a @ b)
    opsweep.assert_matches("sum", a, a.sum(-1))
    opsweep.assert_matches("softmax", a, a.softmax(-1))


def test_a_result_that_is_mostly_not_judged_gets_no_verdict():
    a = np.ones(4, np.int32)
    opsweep.assert_matches("floor_divide", [a, np.int32([1, 1, 0, 0])], a)
    with pytest.raises(opsweep.NoVerdict, match="75% of its results were not judged"):
        opsweep.assert_matches("floor_divide", [a, np.int32([1, 0, 0, 0])], a)
