"""The time to find the fault in examples/mod_grad.cu. A search gives its seconds, or infinity."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import hypothesis
import numpy as np
import torch
from hypothesis import strategies
from hypothesis.extra.numpy import arrays

import opsweep
from speed import machine, peers
from speed.figures import Table, interleave, number
from speed.peers import Array, Function, NumPy, Peer
from speed.program import Program

SEEDS = 7
LIMIT = 3.0
SIZES = [1 << power for power in range(12, 21)]
MXNET_ELEMENTS = 450
FAULTY = NumPy.functions["mod_grad"]

# No quotient of these overflows or underflows, so the only failure is the one that is sought.
ORDINARY_FLOATS = strategies.floats(2.0**-10, 2.0**10, width=32)


def by_program(program: Program, options: str, seed: int) -> float:
    run = program(f"run --impl examples/mod_grad.cu --seed {seed} {options}", exit_code=1)
    return run.seconds if "wrong_step" in run.causes() else math.inf


def by_check(seed: int) -> float:
    def mod_grad(dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return dy.copy(), FAULTY(dy, a, b)

    began = time.perf_counter()
    try:
        opsweep.check("mod_grad", mod_grad, seed=seed, seeds=None)
    except opsweep.Failure as failure:
        if any(finding.cause == "wrong_step" for finding in failure.findings):
            return time.perf_counter() - began
    return math.inf


def passes(peer: Peer, inputs: Sequence[Array], function: Function) -> bool:
    try:
        peer.check("mod_grad", inputs, function(*inputs))
    except AssertionError:
        return False
    return True


def random_test(peer: Peer, rounded: bool, size: int) -> bool:
    draw = peer.draw_rounded if rounded else peer.draw
    return passes(
        peer, [peer.draw((size,)), draw((size,)), draw((size,))], peer.functions["mod_grad"]
    )


def by_loop(kind: type[Peer], rounded: bool, size: int, limit: float, seed: int) -> float:
    peer = kind(seed)
    began = time.perf_counter()
    while time.perf_counter() - began < limit:
        if not random_test(peer, rounded, size):
            return time.perf_counter() - began
    return math.inf


def best_size(kind: type[Peer], rounded: bool) -> int:
    """The fault is one element in millions, so the size that checks the most a second."""

    def seconds_an_element(size: int) -> float:
        peer, times = kind(0), []
        for _ in range(7):
            began = time.perf_counter()
            random_test(peer, rounded, size)
            times.append(time.perf_counter() - began)
        return min(times) / size

    return min(SIZES, key=seconds_an_element)


class Stop(BaseException):
    """Hypothesis lets this through, where it would shrink an Exception."""


def by_hypothesis(size: int, function: Function, limit: float, seed: int) -> float:
    peer = NumPy(seed)
    operand = arrays(np.float32, size, elements=ORDINARY_FLOATS)
    if size == 1:  # a plain float is quicker to draw than an array of one
        operand = ORDINARY_FLOATS.map(lambda x: np.array([x], np.float32))

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=10**9,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operand, operand)
    def test(a: Array, b: Array) -> None:
        if not passes(peer, [np.ones_like(a), a, b], function):
            raise Stop(time.perf_counter() - began)
        if time.perf_counter() - began > limit:
            raise Stop(math.inf)

    began = time.perf_counter()
    try:
        test()
    except Stop as stop:
        return float(stop.args[0])
    raise RuntimeError("Hypothesis ran out of examples")


def outcome(seconds: Sequence[float], limit: float) -> tuple[str, str]:
    """How many searches found it, and how soon. Those that did not count towards the median."""

    def text(value: float) -> str:
        return number(1000 * value) if math.isfinite(value) else f"over {number(1000 * limit)}"

    found = sum(map(math.isfinite, seconds))
    times = f"{text(median(seconds))} ({text(min(seconds))} to {text(max(seconds))})"
    return f"{found} of {len(seconds)}", times if found else f"not found in {limit:g} s"


def searches(program: Program) -> dict[str, Callable[[int], float]]:
    ways: dict[str, Callable[[int], float]] = {
        "`opsweep run`, once compiled": partial(by_program, program, ""),
        "The same with `--cases 20`": partial(by_program, program, "--cases 20"),
        "`opsweep.check` of a NumPy function": by_check,
    }
    for warm_up in ways.values():
        warm_up(0)
    for kind in peers.PEERS:
        for rounded, draw in (
            (False, "the usual float32 draw"),
            (True, "doubles rounded to float"),
        ):
            size = best_size(kind, rounded)
            name = f"{kind.name}, {draw}, {size:,} elements a test"
            ways[name] = partial(by_loop, kind, rounded, size, LIMIT)
    for size, what in ((1, "single floats"), (MXNET_ELEMENTS, f"arrays of {MXNET_ELEMENTS}")):
        name = f"Hypothesis {hypothesis.__version__}, {what} from 2^-10 to 2^10"
        by_hypothesis(size, FAULTY, 0.1, 0)
        ways[name] = partial(by_hypothesis, size, FAULTY, LIMIT)
    return ways


def measure(program: Program) -> None:
    table = Table(
        f"Finding the founding fault on one core, under {SEEDS} seeds. opsweep finishes its sweep"
        " and shrinks the case; a peer is already imported, and stops at its first failure."
        f"\n{peers.description()}.",
        *("search", "found", "milliseconds"),
    )
    machine.keep_freed_memory()
    with machine.one_core(), torch.inference_mode(), np.errstate(all="ignore"):
        ways = searches(program)
        for name, seconds in zip(ways, interleave(SEEDS, *ways.values()), strict=True):
            table.row(name, *outcome(seconds, LIMIT))
