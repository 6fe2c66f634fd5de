"""What a Triton sweep costs, and a reference in PyTorch beside the catalogue's."""

import contextlib
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

import opsweep
from speed.figures import Spread, Table, interleave, ratio
from speed.program import Program, children_cpu_seconds, timed

EPS = 1e-5


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process, and of the workers that it started."""
    before = time.process_time() + children_cpu_seconds()
    work()
    return time.process_time() + children_cpu_seconds() - before


def triton_sweep(_: Program) -> None:
    def sweep(seed: int) -> float:
        return cpu_seconds(partial(timed, [sys.executable, "bench/triton_rms_norm.py", str(seed)]))

    interleave(3, sweep)  # compiles what these seeds need
    (sweeps,) = interleave(3, sweep)
    importing = [sys.executable, "-c", "import opsweep, torch, triton"]
    (imports,) = interleave(3, lambda _: cpu_seconds(partial(timed, importing)))
    table = Table("A Triton RMS norm in bf16, from start to exit, 3 times.", "what", "CPU seconds")
    table.row("The default sweep", Spread.of(sweeps))
    table.row("Importing opsweep, PyTorch and Triton alone", Spread.of(imports))


@dataclass(frozen=True)
class Pair:
    """An operator of the catalogue, and the same one written in PyTorch."""

    name: str
    signature: str
    reference: Callable[..., torch.Tensor]
    large: list[tuple[int, ...]]
    attrs: dict[str, float] = field(default_factory=dict)

    def function(self, *inputs: torch.Tensor, **_attrs: float) -> torch.Tensor:
        """The function under test, which is the same for both."""
        return self.reference(*(x.double() for x in inputs)).float()

    def operator(self, traced: bool) -> tuple[Any, dict[str, float]]:
        """With its attributes. A traced one is new, so that it has no graph yet."""
        if traced:
            return opsweep.operator(f"my_{self.name}{self.signature}", self.reference), {}
        return self.name, self.attrs

    def cases(self, seed: int) -> list[tuple[list[torch.Tensor], torch.Tensor]]:
        """The inputs and results of the catalogue's default sweep, less the empty ones."""
        cases = []

        def record(*inputs: torch.Tensor, **_attrs: float) -> torch.Tensor:
            cases.append(([x.clone() for x in inputs], self.function(*inputs)))
            return cases[-1][1]

        options: dict[str, Any] = {"seed": seed, "seeds": None, "isolate": False}
        opsweep.check(self.name, record, library="torch", attrs=self.attrs, **options)
        return [case for case in cases if all(x.numel() for x in case[0])]

    def judge(self, traced: bool, seed: int) -> float:
        cases = self.cases(seed)

        def judge_all() -> None:
            op, attrs = self.operator(traced)
            for inputs, result in cases:
                # The work is done even where a bound is too wide for a verdict.
                with contextlib.suppress(opsweep.NoVerdict):
                    opsweep.assert_matches(op, inputs, result, attrs=attrs)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "opsweep: ")
            return cpu_seconds(judge_all)

    def sweep(self, traced: bool, seed: int, **options: Any) -> float:
        op, attrs = self.operator(traced)
        options |= {"library": "torch", "attrs": attrs, "seed": seed, "seeds": None}
        return cpu_seconds(partial(opsweep.check, op, self.function, **options))


NORM = "(x[...,N], w[N]) -> y[...,N]"
PAIRS = {
    "`F.rms_norm`": Pair(
        "rms_norm", NORM, lambda x, w: F.rms_norm(x, w.shape, w, EPS), [(64, 4096)], {"eps": EPS}
    ),
    "RMS norm, written out": Pair(
        "rms_norm",
        NORM,
        lambda x, w: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS) * w,
        [(64, 4096)],
        {"eps": EPS},
    ),
    "`torch.softmax`": Pair(
        "softmax", "(x[...,N]) -> y[...,N]", lambda x: torch.softmax(x, -1), [(64, 4096)]
    ),
    "`torch.matmul`": Pair(
        "matmul", "(a[M,K], b[K,N]) -> c[M,N]", torch.matmul, [(192, 512), (512, 192)]
    ),
}


def references(_: Program) -> None:
    table = Table(
        "References in f32, in CPU seconds, 3 times.",
        *("reference", "work", "the catalogue", "PyTorch", "times as long"),
    )
    for name, pair in PAIRS.items():
        pair.sweep(True, 0, cases=1)  # PyTorch imports more of itself for the first trace
        works: dict[str, Callable[[bool, int], float]] = {
            "The same cases": pair.judge,
            "A default sweep": pair.sweep,
            "40 large cases": partial(pair.sweep, shape=pair.large, cases=40),
        }
        for work, measure in works.items():
            ours, traced = interleave(3, partial(measure, False), partial(measure, True))
            table.row(name, work, Spread.of(ours), Spread.of(traced), ratio(traced, ours))
