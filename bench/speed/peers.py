"""The test that users write today: random inputs, a float64 reference, and a tolerance."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from speed.work import INPUTS, Workload

Array = Any
Function = Callable[..., Array]

# PyTorch's defaults for float32.
RTOL, ATOL = 1.3e-6, 1e-5


def tolerance(op: str) -> tuple[float, float]:
    """A float32 matmul that is right fails at the default."""
    return (1e-4 if op == "matmul" else RTOL), ATOL


def may_be_nan(op: str) -> bool:
    """Now and then a divisor is drawn as 0. Allowing for NaN takes time, so the rest do not."""
    return op.startswith("mod")


class Peer(Protocol):
    name: str
    functions: dict[str, Function]

    def __init__(self, seed: int) -> None: ...

    def draw(self, shape: tuple[int, ...]) -> Array:
        """Multiples of 2^-24 in [0, 1): the fastest draw, and the easiest values."""

    def draw_rounded(self, shape: tuple[int, ...]) -> Array:
        """Doubles rounded to float, as MXNet's test drew them."""

    def check(self, op: str, inputs: Sequence[Array], got: Array) -> None:
        """Raises AssertionError. Rounding the reference first makes the comparison faster."""


def numpy_softmax(x: Array) -> Array:
    y = x - x.max(axis=-1, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(axis=-1, keepdims=True)
    return y


class NumPy:
    name = "NumPy"
    # mod_grad gives db alone. In float32 it has the founding fault, and in float64 it has not.
    functions: dict[str, Function] = {
        "add": np.add,
        "mod": np.mod,
        "exp": np.exp,
        "softmax": numpy_softmax,
        "matmul": np.matmul,
        "mod_grad": lambda dy, a, b: -dy * np.floor(a / b),
    }

    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def draw(self, shape: tuple[int, ...]) -> Array:
        return self.generator.random(shape, dtype=np.float32)

    def draw_rounded(self, shape: tuple[int, ...]) -> Array:
        return self.generator.random(shape).astype(np.float32)

    def check(self, op: str, inputs: Sequence[Array], got: Array) -> None:
        expected = self.functions[op](*[x.astype(np.float64) for x in inputs]).astype(np.float32)
        rtol, atol = tolerance(op)
        np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol, equal_nan=may_be_nan(op))


class PyTorch:
    name = "PyTorch"
    functions: dict[str, Function] = {
        "add": torch.add,
        "mod": torch.remainder,
        "exp": torch.exp,
        "softmax": lambda x: torch.softmax(x, -1),
        "matmul": torch.matmul,
        "mod_grad": lambda dy, a, b: -dy * torch.floor(a / b),
    }

    def __init__(self, seed: int) -> None:
        self.generator = torch.Generator().manual_seed(seed)

    def draw(self, shape: tuple[int, ...]) -> Array:
        return torch.rand(shape, generator=self.generator)

    def draw_rounded(self, shape: tuple[int, ...]) -> Array:
        return torch.rand(shape, generator=self.generator, dtype=torch.float64).float()

    def check(self, op: str, inputs: Sequence[Array], got: Array) -> None:
        expected = self.functions[op](*[x.double() for x in inputs]).float()
        rtol, atol = tolerance(op)
        torch.testing.assert_close(got, expected, rtol=rtol, atol=atol, equal_nan=may_be_nan(op))


PEERS: tuple[type[Peer], ...] = (NumPy, PyTorch)


def host_rate(kind: type[Peer], work: Workload, seconds: float, seed: int) -> float:
    """Elements a second, without the function under test, after three tests to warm up."""
    peer = kind(seed)
    function, count = peer.functions[work.op], INPUTS[work.op]

    def test() -> float:
        began = time.perf_counter()
        inputs = [peer.draw(work.shape) for _ in range(count)]
        drawn = time.perf_counter()
        got = function(*inputs)
        ran = time.perf_counter()
        peer.check(work.op, inputs, got)
        return (drawn - began) + (time.perf_counter() - ran)

    with torch.inference_mode(), np.errstate(all="ignore"):
        for _ in range(3):
            test()
        tests, spent = 0, 0.0
        while spent < seconds:
            spent += test()
            tests += 1
    return tests * work.elements / spent


def description() -> str:
    # scripts/bench installs this, and the tests do without it.
    import threadpoolctl  # type: ignore[import-not-found]

    pools = threadpoolctl.threadpool_info()
    if torch.get_num_threads() > 1 or any(pool["num_threads"] > 1 for pool in pools):
        raise SystemExit("the peers have more than one thread; run this through scripts/bench")
    blas = ", ".join(
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'any processor')})"
        for pool in pools
        if pool["user_api"] == "blas"
    )
    torch_blas = torch.__config__.show().partition("BLAS_INFO=")[2].partition(",")[0]
    return (
        f"NumPy {np.__version__} with {blas}; PyTorch {torch.__version__} with {torch_blas}"
        f" and {torch.backends.cpu.get_cpu_capability()}"
    )
