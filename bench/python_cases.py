"""Cases a second of 1,000 elements: opsweep.check on a NumPy function, and Hypothesis.

Run it as: "$(scripts/python-env)" bench/python_cases.py
"""

import statistics
import time

import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import opsweep

ELEMENTS = 1000
ROUNDS = 3
FUNCTIONS = {"add": np.add, "mod": np.mod, "exp": np.exp}


def opsweep_rate(op: str, function: np.ufunc, number: int) -> float:
    began = time.perf_counter()
    result = opsweep.check(op, function, shape=ELEMENTS, cases=5000, seed=number, seeds=None)
    return result.cases / (time.perf_counter() - began)


def hypothesis_rate(function: np.ufunc, number: int) -> float:
    """The usual property test: its default arrays, against the same function in float64."""
    cases = 0
    operand = arrays(np.float32, ELEMENTS, elements=st.floats(width=32))

    @seed(number)
    @settings(
        max_examples=300, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.tuples(*[operand] * function.nin))
    def test(inputs: tuple[np.ndarray, ...]) -> None:
        nonlocal cases
        cases += 1
        with np.errstate(all="ignore"):
            expected = function(*(x.astype(np.float64) for x in inputs)).astype(np.float32)
            np.testing.assert_allclose(function(*inputs), expected, rtol=1e-5, atol=1e-37)

    began = time.perf_counter()
    test()
    return cases / (time.perf_counter() - began)


def main() -> None:
    print(f"f32 cases a second, of {ELEMENTS:,} elements; the median of {ROUNDS} rounds")
    print(f"{'operator':10}{'opsweep':>10}{'Hypothesis':>12}{'ratio':>8}")
    for op, function in FUNCTIONS.items():
        rounds = [
            (opsweep_rate(op, function, n), hypothesis_rate(function, n)) for n in range(ROUNDS)
        ]
        ours, theirs = (statistics.median(rates) for rates in zip(*rounds))
        print(f"{op:10}{ours:10,.0f}{theirs:12,.0f}{ours / theirs:8.1f}")


if __name__ == "__main__":
    main()
