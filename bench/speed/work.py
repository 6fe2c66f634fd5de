from dataclasses import dataclass

# A sweep takes an operator's families in turn, some more than once. These many cases make a round
# in f32, and only whole rounds have the default mix. tests/python/test_bench.py keeps them true.
ROUND = {"add": 7, "mod": 11, "exp": 7, "softmax": 17, "matmul": 20}
INPUTS = {"add": 2, "mod": 2, "exp": 1, "softmax": 1, "matmul": 2}


@dataclass(frozen=True)
class Workload:
    """An operator in f32, whose inputs and output all have one shape."""

    op: str
    shape: tuple[int, int]

    @property
    def elements(self) -> int:
        return self.shape[0] * self.shape[1]

    def __str__(self) -> str:
        return f"{self.op} at {self.shape[0]} x {self.shape[1]}"

    def cases(self, rounds: int) -> int:
        return rounds * ROUND[self.op]

    def sweep(self, rounds: int, seed: int) -> str:
        """Every input is pinned, since a broadcast one would be less to generate than a peer's."""
        shapes = f" --shape {self.shape[0]}x{self.shape[1]}" * INPUTS[self.op]
        axis = " --attr axis=1" if self.op == "softmax" else ""
        return (
            f"run {self.op} --kernel {self.op} --dtype f32{shapes}{axis}"
            f" --cases {self.cases(rounds)} --seed {seed}"
        )
