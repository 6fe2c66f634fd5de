"""What a sweep costs when its reference is a user's formula, beside the catalogue's."""

from functools import partial
from pathlib import Path

from speed.figures import Spread, Table, interleave, ratio
from speed.program import Program

FORMULAS = "--impl bench/own_formulas.cu"

# The planner gives a formula smaller cases than the catalogue, so these compare like with like.
FIXED_SHAPES = {
    "gelu": "--shape 1024x1024 --cases 4",
    "layer_norm": "--shape 64x4096 --cases 12",
    "matmul": "--shape 192x512 --shape 512x192 --cases 4",
}


def measure(opsweep: Program) -> None:
    kernels = Path(opsweep.path).resolve().parents[1] / "lib/opsweep/ops.so"

    def cpu_seconds(words: str, seed: int) -> float:
        return opsweep(f"run {words} --impl {kernels} --seed {seed} --jobs 1").cpu_seconds

    cpu_seconds(f"gelu --cases 1 {FORMULAS}", 0)  # compiles it
    table = Table(
        "The built-in kernels in CPU seconds, 3 times.",
        *("sweep", "the catalogue", "a formula", "times as long"),
    )
    sweeps = {f"{op} by default, every dtype": op for op in FIXED_SHAPES}
    for op, shapes in FIXED_SHAPES.items():
        sweeps[f"{op} in f32, {shapes}"] = f"{op} --kernel {op} --dtype f32 --family dense {shapes}"
    for name, words in sweeps.items():
        ours, own = interleave(
            3, partial(cpu_seconds, words), partial(cpu_seconds, f"{words} {FORMULAS}")
        )
        table.row(name, Spread.of(ours), Spread.of(own), ratio(own, ours))
