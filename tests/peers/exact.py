"""Every operator by its definition, in MPFR. Nothing here comes from opsweep's references."""

import gmpy2 as mp
import numpy as np
from gmpy2 import mpfr, mpq

# In BITS the sum of any two doubles is exact, and a difference resolves the smallest of slopes.
# A formula on tensors needs fewer, since they hold numbers of ordinary size.
BITS = 2400
TENSOR_BITS = 400
NAN = mpfr("nan")


def whole_quotient(a, b, floored):
    if not (mp.is_finite(a) and mp.is_finite(b)) or a == 0 or b == 0:
        return mpfr(-1) if floored and mp.is_infinite(b) and a * b < 0 else a / b
    q = mpq(a) / mpq(b)
    return mp.copy_sign(mpfr(q.__floor__() if floored else q.__trunc__()), a / b)


def mod(a, b):
    r = mp.fmod(a, b)
    return mp.copy_sign(r, b) if r == 0 else r + b if (r < 0) != (b < 0) else r


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def tanh_gate(x):
    return sigmoid(2 * mp.sqrt(2 / mp.const_pi()) * (x + mpfr("0.044715") * x**3))


def largest(values):
    return NAN if any(map(mp.is_nan, values)) else max(values)


# fmt: off
POINTWISE = {
    "mod": mod, "fmod": mp.fmod, "floor_divide": lambda a, b: whole_quotient(a, b, True),
    "add": mp.add, "sub": mp.sub, "mul": mp.mul, "div": mp.div, "pow": lambda a, b: a**b,
    "maximum": lambda a, b: largest([a, b]), "minimum": lambda a, b: -largest([-a, -b]),
    "not_equal": lambda a, b: mpfr(a != b),
    "floor": mp.rint_floor, "ceil": mp.rint_ceil, "trunc": mp.rint_trunc, "round": mp.rint,
    "exp": mp.exp, "expm1": mp.expm1, "log": mp.log, "log1p": mp.log1p, "sqrt": mp.sqrt,
    "rsqrt": lambda x: 1 / mp.sqrt(x), "sin": mp.sin, "cos": mp.cos, "erf": mp.erf, "tanh": mp.tanh,
    "relu": lambda x: largest([x, mpfr(0)]), "elu": lambda x: x if x > 0 else mp.expm1(x),
    "sigmoid": sigmoid, "silu": lambda x: x * sigmoid(x),
    "softplus": lambda x: x + mp.log1p(mp.exp(-x)) if x > 0 else mp.log1p(mp.exp(x)),
    "gelu": lambda x: x * mp.erfc(-x / mp.sqrt(2)) / 2, "gelu_tanh": lambda x: x * tanh_gate(x),
    "cast": lambda x: x,
}
# fmt: on

# These have steps or kinks, where a difference would mislead.
SLOPES = {
    "mod": lambda which, a, b: -whole_quotient(a, b, True) if which else 1,
    "fmod": lambda which, a, b: -whole_quotient(a, b, False) if which else 1,
    "relu": lambda which, x: int(x > 0),
    "pow": lambda which, a, b: (a**b * mp.log(a) if a else 0)
    if which
    else b * a ** (b - 1)
    if b
    else 0,
}

exp, log, sqrt = (np.frompyfunc(f, 1, 1) for f in (mp.exp, mp.log, mp.sqrt))


def total(x, axis=-1):
    return x.sum(axis, keepdims=True, initial=mpfr(0))


def row_max(x, axis):
    return np.apply_along_axis(lambda row: np.array([largest(list(row))]), axis, x)


def log_softmax(x, axis):
    shifted = x - row_max(x, axis)
    return shifted - log(total(exp(shifted), axis))


def rms_norm(x, weight, eps):
    return x / sqrt(total(x * x) / x.shape[-1] + eps) * weight


def windows(x, size, stride, pad, dilation, fill):
    """[N,C,H,W] as [N,C,P,Q,R,S]."""
    x = np.pad(x, [(0, 0), (0, 0), (pad[0],) * 2, (pad[1],) * 2], constant_values=mpfr(fill))
    span = [(n - 1) * d + 1 for n, d in zip(size, dilation)]
    view = np.lib.stride_tricks.sliding_window_view(x, span, (2, 3))
    return view[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def conv2d(x, w, bias, stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w, groups):
    seen = windows(
        x, w.shape[2:], (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w), 0
    )
    pairs = zip(np.split(seen, groups, 1), np.split(w, groups))
    y = np.concatenate([np.tensordot(a, b, ([1, 4, 5], [1, 2, 3])) for a, b in pairs], -1)
    return np.moveaxis(y + bias, -1, 1)


def pooled(x, kernel_h, kernel_w, stride_h, stride_w, pad_h, pad_w):
    seen = windows(x, (kernel_h, kernel_w), (stride_h, stride_w), (pad_h, pad_w), (1, 1), "-inf")
    return seen.reshape(*seen.shape[:4], -1)


def max_pool2d_grad(dy, x, **window):
    places = pooled(np.arange(x.size).reshape(x.shape).astype(object), **window)
    winners = np.take_along_axis(places, pooled(x, **window).argmax(-1, keepdims=True), -1)
    return scatter_add(np.full(x.size, mpfr(0)), winners.ravel(), dy.ravel()).reshape(x.shape)


def lrn(x, size, alpha, beta, bias):
    near = (x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(x.shape[1]))
    return x / (bias + np.concatenate([total(n * n, 1) for n in near], 1) * alpha / size) ** beta


def scatter_add(base, index, src):
    y = base.copy()
    np.add.at(y, index.astype(int), src)
    return y


def at_labels(x, labels):
    return np.take_along_axis(x, labels.astype(int)[:, None], 1)


def attention(q, k, v, scale, causal):
    scores = q @ k.swapaxes(-1, -2) * scale
    seen = np.tri(*scores.shape[-2:], dtype=bool) | (not causal)
    return exp(log_softmax(np.where(seen, scores, mpfr("-inf")), -1)) @ v


def sgd_update(w, g, m, lr, momentum, weight_decay):
    m = momentum * m + g + weight_decay * w
    return w - lr * m, m


def dropout(x, mask, ratio):
    return x * mask / (1 - mpfr(ratio))


TENSORS = {
    "sum": lambda x, axis: total(x, axis).squeeze(axis),
    "mean": lambda x, axis: total(x, axis).squeeze(axis) / x.shape[axis],
    "cumsum": np.cumsum,
    "reduce_max": lambda x, axis: row_max(x, axis).squeeze(axis),
    "argmax": lambda x, axis: x.astype(float).argmax(axis).tolist(),
    "topk": lambda x, k: (-np.sort(-x)[..., :k], np.argsort(-x)[..., :k]),
    "logsumexp": lambda x, axis: row_max(x, axis).squeeze(axis) - log_softmax(x, axis).max(axis),
    "softmax": lambda x, axis: exp(log_softmax(x, axis)),
    "log_softmax": log_softmax,
    "softmax_grad": lambda dy, y, axis: y * (dy - total(dy * y, axis)),
    "log_softmax_grad": lambda dy, y, axis: dy - exp(y) * total(dy, axis),
    "rms_norm": rms_norm,
    "layer_norm": lambda x, w, bias, eps: rms_norm(x - total(x) / x.shape[-1], w, eps) + bias,
    "matmul": np.matmul,
    "batched_matmul": np.matmul,
    "linear": lambda x, w, bias: x @ w.T + bias,
    "conv2d": conv2d,
    "max_pool2d": lambda x, **window: row_max(pooled(x, **window), -1)[..., 0],
    "max_pool2d_grad": max_pool2d_grad,
    "lrn": lrn,
    "dropout": dropout,
    "dropout_grad": dropout,
    "cross_entropy": lambda x, labels: -at_labels(log_softmax(x, 1), labels).sum() / len(x),
    "accuracy": lambda x, labels, k: mpfr(int(((x > at_labels(x, labels)).sum(1) < k).sum()))
    / len(x),
    "sgd_update": sgd_update,
    "transpose": np.transpose,
    "scatter_add": scatter_add,
    "quantize": lambda x, scale, zero_point: np.clip(
        np.frompyfunc(mp.rint, 1, 1)(x / scale) + zero_point, -128, 127
    ),
    "dequantize": lambda x, scale, zero_point: (x - zero_point) * scale,
    "attention": attention,
}

BIAS_AXIS = {"layer_norm": -1, "linear": 1, "conv2d": 1}


def slope(f, x):
    """A central difference, whose step is a third of the precision below x."""
    h = (abs(x) or 1) * mp.exp2(-(mp.get_context().precision // 3))
    return (f(x + h) - f(x - h)) / (2 * h)


def pointwise_gradient(op, dy, inputs, which, index):
    def term(dy, *point):
        if op in SLOPES:
            return dy * SLOPES[op](which, *point)
        return dy * slope(
            lambda x: POINTWISE[op](*point[:which], x, *point[which + 1 :]), point[which]
        )

    places = np.arange(inputs[which].size).reshape(inputs[which].shape)
    chosen = np.broadcast_to(places == index, dy.shape)
    return mp.fsum(map(term, *(np.broadcast_to(x, dy.shape)[chosen] for x in (dy, *inputs))))


def tensor_gradient(op, dy, inputs, attributes, which, index):
    if op in BIAS_AXIS:
        inputs = [*inputs, np.full(dy.shape[BIAS_AXIS[op]], mpfr(0))]

    def loss(x):
        inputs[which].flat[index] = x
        return np.sum(dy * TENSORS[op](*inputs, **attributes))

    return slope(loss, inputs[which].flat[index])


def element(op, inputs, attributes, output, index):
    """One element of one output, by its row-major index. Inputs are arrays of floats or integers."""
    forward = op.removesuffix("_grad")
    attributes = {name: int(x) if x == int(x) else x for name, x in attributes.items()}
    with mp.context(precision=TENSOR_BITS if op in TENSORS else BITS):
        inputs = [
            np.array([mpfr(v) for v in x.ravel().tolist()], object).reshape(x.shape) for x in inputs
        ]
        if op in POINTWISE:
            return POINTWISE[op](*(x.flat[index] for x in np.broadcast_arrays(*inputs)))
        if forward in POINTWISE:
            return pointwise_gradient(forward, inputs[0], inputs[1:], output, index)
        if op not in TENSORS:
            return tensor_gradient(forward, inputs[0], inputs[1:], attributes, output, index)
        result = TENSORS[op](*inputs, **attributes)
        return mpfr(
            np.asarray(result[output] if isinstance(result, tuple) else result, object).flat[index]
        )
