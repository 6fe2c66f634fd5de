"""Generating, the reference and comparing: what bounds a sweep on a GPU."""

from functools import partial

from speed import machine, peers
from speed.figures import Spread, Table, interleave, number, ratio
from speed.program import Program
from speed.work import Workload

REPEATS = 5
PEER_SECONDS = 0.2
OPERATORS = ("add", "mod", "exp", "softmax")

# The work, and its rounds of the families in one repeat.
ROWS = [
    *[(Workload(op, (32, 32)), 160) for op in OPERATORS],
    *[(Workload(op, (1024, 1024)), 2) for op in OPERATORS],
    (Workload("matmul", (256, 256)), 4),
]


def our_rate(opsweep: Program, work: Workload, rounds: int, seed: int) -> float:
    run = opsweep(f"{work.sweep(rounds, seed)} --jobs 1")
    if run.total("elements") != run.total("cases") * work.elements:
        raise SystemExit(f"opsweep's cases of {work} were of another size than the peers'")
    return run.host_rate()


def measure(opsweep: Program) -> None:
    table = Table(
        f"Generate + reference + compare in f32 on one core, in million elements/s, {REPEATS}"
        f" times.\n{peers.description()}.",
        *("work", *(peer.name for peer in peers.PEERS), "opsweep"),
        "times the faster peer",
    )
    machine.keep_freed_memory()
    with machine.one_core():
        for work, rounds in ROWS:
            ours, *theirs = interleave(
                REPEATS,
                partial(our_rate, opsweep, work, rounds),
                *(partial(peers.host_rate, peer, work, PEER_SECONDS) for peer in peers.PEERS),
            )
            rates = (number(Spread.of(each).median / 1e6) for each in (*theirs, ours))
            table.row(work, *rates, ratio(ours, *theirs))
