"""Repeated measurements and their ratios."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    @staticmethod
    def of(values: Iterable[float]) -> "Spread":
        ordered = sorted(values)
        return Spread(median(ordered), ordered[0], ordered[-1])

    def __str__(self) -> str:
        return f"{number(self.median)} ({number(self.least)} to {number(self.most)})"


def ratio(ours: Sequence[float], *others: Sequence[float]) -> Spread:
    """Ours over the largest of the others, repeat by repeat, so that the machine's drift cancels."""
    return Spread.of(mine / max(rest) for mine, *rest in zip(ours, *others, strict=True))


def interleave(repeats: int, *measures: Callable[[int], float]) -> list[list[float]]:
    """Each measure's figures under seeds from 1. They take turns, and turns at going first."""
    figures: list[list[float]] = [[] for _ in measures]
    for repeat in range(repeats):
        for turn in range(len(measures)):
            which = (repeat + turn) % len(measures)
            figures[which].append(measures[which](repeat + 1))
    return figures


class Table:
    """Markdown for docs/measurements.md, printed as each row is measured."""

    def __init__(self, title: str, *headings: str) -> None:
        print(f"\n{title}\n")
        self.row(*headings)
        print("|---" * len(headings) + "|", flush=True)

    def row(self, *cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
