"""One small test in a fresh process, from start to exit."""

import sys
from collections.abc import Callable
from functools import partial

from speed.figures import Spread, Table, interleave, ratio
from speed.program import Program, timed

REPEATS = 7
REPLAYS = {
    "`opsweep replay` of a case's name": ("replay mod/f32/near_step/7", 0),
    "`opsweep replay` of the example's seed file, once compiled": (
        "replay seeds/mod_grad --impl examples/mod_grad.cu",
        1,
    ),
}
ONE_CASE = "run mod --kernel mod --dtype f32 --shape 32x32 --cases 1 --seed 1"
PEER_TESTS = {
    "NumPy": """
import numpy as np
a, b = np.random.default_rng(1).random((2, 32, 32), dtype=np.float32)
np.testing.assert_allclose(a % b, a.astype(float) % b.astype(float), rtol=1.3e-6, atol=1e-5)
""",
    "PyTorch": """
import torch
torch.manual_seed(1)
a, b = torch.rand(2, 32, 32)
torch.testing.assert_close(a % b, (a.double() % b.double()).float())
""",
}


def warmed(measure: Callable[[int], float]) -> Callable[[int], float]:
    """The first run compiles, and fills the page cache."""
    measure(0)
    return measure


def measure(opsweep: Program) -> None:
    def ours(words: str, exit_code: int, _seed: int) -> float:
        return 1000 * opsweep(words, exit_code).seconds

    def theirs(source: str, _seed: int) -> float:
        return 1000 * timed([sys.executable, "-c", source])[0]

    table = Table(
        f"From start to exit, {REPEATS} times.", "what", "milliseconds", "times opsweep's one case"
    )
    for name, command in REPLAYS.items():
        (times,) = interleave(REPEATS, warmed(partial(ours, *command)))
        table.row(name, Spread.of(times), "")

    one_case, *tests = interleave(
        REPEATS,
        warmed(partial(ours, ONE_CASE, 0)),
        *(warmed(partial(theirs, source)) for source in PEER_TESTS.values()),
    )
    table.row("`opsweep run` of one case of mod at 32 x 32", Spread.of(one_case), "")
    for name, times in zip(PEER_TESTS, tests, strict=True):
        slower = str(ratio(times, one_case))
        table.row(f"{name}: import it, and one such test", Spread.of(times), slower)
