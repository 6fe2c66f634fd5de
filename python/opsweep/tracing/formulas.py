"""Fits the numbers in a graph to formulas of its sizes, from traces at a few shapes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from .value import Node

LEADING = "..."  # the size that is the product of those axes
Sizes = dict[str, int]
Formula = list[tuple[float, dict[str, float]]]  # terms: a factor, and the powers of sizes
_FITTED = ("shape", "strides", "offset", "numbers", "attributes")


class _NoFit(Exception):
    pass


def _term(
    base: Sizes, value: float, doubled: Mapping[str, float]
) -> tuple[float, dict[str, float]]:
    """The nearest product of powers, which are multiples of a half."""
    powers = {name: round(2 * math.log2(other / value)) / 2 for name, other in doubled.items()}
    powers = {name: power for name, power in powers.items() if power != 0}
    return float(f"{value / value_of([(1, powers)], base):.15g}"), powers


def value_of(formula: Formula, sizes: Mapping[str, int]) -> float:
    return sum(
        factor * math.prod(math.pow(sizes[name], power) for name, power in powers.items())
        for factor, powers in formula
    )


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-14)


def _fitted(base: Sizes, value: Any, doubled: Mapping[str, Any]) -> Any:
    """A number that changes with the sizes becomes one product of powers, or else a linear sum."""
    if all(other == value for other in doubled.values()):
        return value
    if isinstance(value, (list, tuple, dict)):
        if any(len(other) != len(value) for other in doubled.values()):
            raise _NoFit
        keys = value.keys() if isinstance(value, dict) else range(len(value))
        parts = {k: _fitted(base, value[k], {n: x[k] for n, x in doubled.items()}) for k in keys}
        return parts if isinstance(value, dict) else list(parts.values())
    if any(isinstance(one, str) for one in (value, *doubled.values())):
        raise _NoFit
    if all(other * value > 0 for other in doubled.values()):
        product = [_term(base, value, doubled)]
        if all(_close(value_of(product, {**base, n: 2 * base[n]}), x) for n, x in doubled.items()):
            return product
    linear: Formula = [((x - value) / base[n], {n: 1}) for n, x in doubled.items() if x != value]
    return [*linear, (value - value_of(linear, base), {})]


def _structure(graph: Node) -> Any:
    nodes = [{key: key in _FITTED or one for key, one in node.items()} for node in graph["nodes"]]
    return {**graph, "nodes": nodes}


def generalised(base: Sizes, trace: Callable[[Sizes], Node]) -> Node | None:
    """A guess at the graph for any sizes, which the caller must test."""
    graph = trace(base)
    doubled = {name: trace({**base, name: 2 * size}) for name, size in base.items()}
    if any(_structure(other) != _structure(graph) for other in doubled.values()):
        return None
    try:
        return dict(_fitted(base, graph, doubled))
    except _NoFit:
        return None


def instantiated(general: Node, sizes: Sizes, traced: Node) -> bool:
    """Whether the general graph is the traced one at these sizes."""

    def agree(formula: Any, value: Any) -> bool:
        if isinstance(value, dict):
            return all(agree(formula[key], one) for key, one in value.items())
        if isinstance(value, (list, tuple)):
            return len(formula) == len(value) and all(map(agree, formula, value))
        if isinstance(formula, list):
            return not isinstance(value, str) and _close(value_of(formula, sizes), value)
        return bool(formula == value)

    return bool(_structure(general) == _structure(traced)) and agree(general, traced)


def _costs(graph: Node) -> list[float]:
    """Of each node, in the planner's terms of a formula, which take about 128 ns."""
    nodes = graph["nodes"]
    costs = []
    for node in nodes:
        elements = math.prod(node["shape"])
        if node["op"] == "matmul":
            costs.append(elements * (2 + nodes[node["of"][0]]["shape"][-1] / 16))
        else:
            costs.append(elements / (1 if node["op"] == "call" else 8))
    return costs


def cost_formula(base: Sizes, graph: Node, doubled: Mapping[str, Node]) -> Formula:
    """Roughly, which is enough to choose sizes by."""
    costs, others = _costs(graph), {name: _costs(other) for name, other in doubled.items()}
    if any(len(other) != len(costs) for other in others.values()):
        costs, others = [sum(costs)], {name: [sum(other)] for name, other in others.items()}
    totals: dict[tuple[tuple[str, float], ...], float] = {}
    for place, cost in enumerate(costs):
        if cost > 0:
            factor, powers = _term(base, cost, {n: max(x[place], cost) for n, x in others.items()})
            key = tuple(powers.items())
            totals[key] = totals.get(key, 0) + factor
    return [(factor, dict(powers)) for powers, factor in totals.items()]
