"""What the simulator saw in a case. Everything here can be pickled."""

from dataclasses import dataclass, field
from typing import NamedTuple

NOTES = ("approximate", "fused", "input_written", "unaligned_tile", "non_finite")
NO_VERDICT = ("unsimulated", "missing_ptx", "wrong_target")

Line = tuple[str, int]


@dataclass(frozen=True)
class Finding:
    """The fields are those of OpsweepSimFinding, which opsweep_sim.h describes."""

    kind: str
    message: str
    kernel: str = ""
    file: str = ""
    line: int = 0
    other_file: str = ""
    other_line: int = 0
    callers: tuple[Line, ...] = ()
    other_callers: tuple[Line, ...] = ()
    spoils_values: bool = False

    @property
    def is_fault(self) -> bool:
        return self.kind not in NOTES + NO_VERDICT

    def __str__(self) -> str:
        lines = [f"{self.kind}: {self.message}"]
        if self.file:
            lines.append(f"  at {self.file}:{self.line} in {self.kernel}")
        elif self.kernel:
            lines.append(f"  in {self.kernel}")
        lines += [f"  called from {file}:{line}" for file, line in self.callers]
        other = (self.other_file, self.other_line, self.other_callers)
        if self.other_file and other != (self.file, self.line, self.callers):
            label = "read at" if self.kind == "uninitialized_read" else "and at"
            lines.append(f"  {label} {self.other_file}:{self.other_line}")
            lines += [f"  called from {file}:{line}" for file, line in self.other_callers]
        return "\n".join(lines)


class Mutant(NamedTuple):
    """A fault that can be planted; see OpsweepSimMutant."""

    id: int
    file: str
    line: int
    change: str
    reached: bool


@dataclass(frozen=True)
class Coverage:
    """The user's lines that have instructions in one kernel, and whether the case ran each."""

    kernel: str
    lines: tuple[Line, ...]
    reached: tuple[bool, ...]
    mutants: tuple[Mutant, ...] = ()  # if the case asked for them


@dataclass
class Observed:
    """It is complete once its case has ended."""

    findings: list[Finding] = field(default_factory=list)  # in order, with the notes
    coverage: list[Coverage] = field(default_factory=list)  # if the case asked for it
    launches: int = 0

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_fault]

    @property
    def unsimulated(self) -> list[Finding]:
        """If there are any, the case has no verdict, whatever it returned or raised."""
        return [finding for finding in self.findings if finding.kind in NO_VERDICT]
