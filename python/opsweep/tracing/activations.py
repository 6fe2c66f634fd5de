"""ATen's activations. A formula for the catalogue is exact, and need only avoid cancellation."""

import math
from collections.abc import Callable

from .elementwise import in_any_order, less
from .graph import Graph, lowers
from .value import Value


def _decay(x: Value) -> Value:
    return x.graph.apply("exp", -x.graph.apply("abs", x))


def _logistic(x: Value) -> Value:
    return x.graph.apply("exp", x.graph.apply("minimum", x, 0)) / (1 + _decay(x))


def _softplus(x: Value) -> Value:
    return x.graph.apply("maximum", x, 0) + x.graph.apply("log1p", _decay(x))


def _normal_gate(x: Value) -> Value:
    return x.graph.apply("erfc", x * -math.sqrt(0.5)) * 0.5


def _normal_slope(x: Value) -> Value:
    return x.graph.apply("exp", x * x * -0.5) * (1 / math.sqrt(2 * math.pi))


def _tanh_argument(x: Value) -> Value:
    return (x + x * x * x * 0.044715) * math.sqrt(8 / math.pi)


def _tanh_gate(x: Value) -> Value:
    return _logistic(_tanh_argument(x))


def _tanh_slope(x: Value) -> Value:
    growth = (1 + x * x * (3 * 0.044715)) * math.sqrt(8 / math.pi)
    return _tanh_gate(x) * _logistic(-_tanh_argument(x)) * growth


_GELUS = {
    "none": ("gelu", _normal_gate, _normal_slope),
    "tanh": ("gelu_tanh", _tanh_gate, _tanh_slope),
}

lowers("leaky_relu")(lambda g, x, slope=0.01: g.where(less(g, 0, x), x, x * slope))
lowers("sigmoid")(lambda g, x: g.call("sigmoid", [x], _logistic))
lowers("silu")(lambda g, x: g.call("silu", [x], lambda x: x * _logistic(x)))
lowers("sigmoid_backward")(
    lambda g, dy, y: in_any_order(dy * _stored(g, y * _stored(g, 1 - y)), dy)
)
lowers("tanh_backward")(lambda g, dy, y: in_any_order(dy * _stored(g, 1 - _stored(g, y * y)), dy))
lowers("threshold_backward")(lambda g, dy, x, limit: g.where(less(g, limit, x), dy, 0))


def _stored(g: Graph, x: Value) -> Value:
    """PyTorch computes those two gradients in the dtype itself."""
    return g.cast(x, g.dtype) if g.dtype in ("f16", "bf16") else x


def _gradient(name: str, dy: Value, x: Value, slope: Callable[[Value], Value]) -> Value:
    return in_any_order(dy.graph.call(name, [dy, x], lambda dy, x: dy * slope(x)))


@lowers("gelu")
def gelu(g: Graph, x: Value, approximate: str = "none") -> Value:
    name, gate, _ = _GELUS[approximate]
    return g.call(name, [x], lambda x: x * gate(x))


@lowers("gelu_backward")
def gelu_backward(g: Graph, dy: Value, x: Value, approximate: str = "none") -> Value:
    name, gate, slope = _GELUS[approximate]
    return _gradient(f"{name}_grad", dy, x, lambda x: gate(x) + x * slope(x))


@lowers("silu_backward")
def silu_backward(g: Graph, dy: Value, x: Value) -> Value:
    return _gradient("silu_grad", dy, x, lambda x: _logistic(x) * (1 + x * _logistic(-x)))


@lowers("softplus")
def softplus(g: Graph, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    """The catalogue's bound allows for a threshold of 20."""
    y = g.call("softplus", [x * beta], _softplus)
    y = y if beta == 1 else y / beta
    return y if threshold >= 20 else g.where(less(g, threshold, x * beta), x, y)


lowers("mish")(lambda g, x: x * g.apply("tanh", softplus(g, x)))


@lowers("softplus_backward")
def softplus_backward(g: Graph, dy: Value, x: Value, beta: float, threshold: float) -> Value:
    dx = _gradient("softplus_grad", dy, x * beta, _logistic)
    return dx if threshold >= 20 else g.where(less(g, threshold, x * beta), dy, dx)


@lowers("elu")
def elu(g: Graph, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    below = g.apply("expm1", g.apply("minimum", x, 0) * input_scale) * (alpha * scale)
    return g.apply("maximum", x, 0) * scale + below
