"""For each traced operator, PyTorch's own results pass, and slightly wrong ones do not."""

import pytest
import torch
import torch.nn.functional as F

import opsweep


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def indices(bound, *shape):
    return torch.randint(bound, shape, generator=torch.Generator().manual_seed(bound))


def in_place(x, y):
    z = x.clone()
    z[:, 1:3] += y[:, :2]
    z.t()[0].mul_(3)
    z[z > 2] = 0.5
    return z.abs_()


def rope(x, angle):
    low, high = x.chunk(2, -1)
    return x * angle.cos() + torch.cat((-high, low), -1) * angle.sin()


M, V, IMAGE = random(5, 12), random(12), random(2, 4, 7, 6)
N, POSITIVE, HEADS = M.flip(0), M.abs() + 0.5, random(2, 4, 6, 8)
UNARY = (
    "abs neg exp exp2 expm1 sin cos tan sinh cosh tanh erf erfc sigmoid square reciprocal "
    "relu silu gelu elu selu celu mish softplus softsign leaky_relu hardtanh hardswish hardsigmoid "
    "logsigmoid relu6 tanhshrink glu normalize"
)
REFERENCES = {
    **{name: (getattr(torch, name, None) or getattr(F, name), M) for name in UNARY.split()},
    **{name: (getattr(torch, name), POSITIVE) for name in "sqrt log log2 log10 log1p".split()},
    # On the CPU, PyTorch rounds twice in a 16-bit rsqrt.
    "rsqrt": (lambda x: x.double().rsqrt().to(x.dtype), POSITIVE),
    "arithmetic": (lambda a, b: (2 - a) * b / 3 + torch.add(a, b, alpha=0.3) - 1 / b, M, POSITIVE),
    "powers": (lambda a, b: a**b + a**3 + a**-0.5 + 2**b + a**1.7, POSITIVE, N),
    "choices": (lambda a, b: torch.where(a > b, a, 2 * b).clamp(-1, 2) + torch.max(a, b), M, N),
    "logic": (lambda a, b: a * ((a > 0) & ~(b > 1) | (a < -1)) + a.sign() * b, M, N),
    "steps": (lambda a, b: a.floor() + a.ceil() * b.round() + a.trunc() + a * b, 3 * M, 3 * N),
    "remainders": (lambda a, b: a % b + torch.fmod(a, b), 5 * M, POSITIVE),
    "gelu_tanh": (lambda x: F.gelu(2 * x, approximate="tanh"), M),
    "in_place": (in_place, M, N),
    "rope": (rope, M, V),
    "views": (lambda x: x.permute(1, 0)[::2].reshape(3, 10)[:, 1:].flip(1).roll(2, 0) * 3, M),
    "joins": (lambda a, b: torch.stack([a, b]).repeat(1, 2, 1).tril() + a.diagonal().sum(), M, N),
    "pads": (lambda x: F.pad(x, (1, -2, 2, 0), value=3) * 3, IMAGE),
    "embedding": (lambda w, i: 3 * F.embedding(i, w), M, indices(5, 3, 4)),
    "index": (lambda x, i: 3 * x[:, i, 1:, i] + x[i[0], 0, 0, 0], IMAGE, indices(2, 3)),
    "gather": (lambda x, i: 3 * x.gather(0, i), M, indices(5, 3, 7)),
    "scatter": (lambda x, i: x.scatter_add(1, i, 3 * x[:4, :9]), M, indices(12, 4, 9)),
    "index_add": (lambda x, i: x.index_add(0, i, x[:3] * 3), M, indices(5, 3)),
    "sums": (lambda x: x.sum((0, 2)) + x.mean() + x.amax((0, 2)) + x.min(0)[0].sum(1), IMAGE),
    "moments": (lambda x: x.var(1) + x.std(1, correction=0) + x.norm(dim=1) + x.norm(1), M),
    "scans": (lambda x: x.cumsum(0) + x.cumprod(1) + x.prod(1, keepdim=True), M),
    "orders": (lambda x: 3 * x.sort(1).values[:, :4] + x.topk(4).values, M),
    "products": (lambda a, b: a @ b.t() @ a @ b[0] + a[0] @ b[1], M, N),
    "einsum": (lambda x: torch.einsum("bhid,bhjd->bij", x, x + 1), HEADS),
    "linear": (F.linear, M, N, V[:5]),
    "softmax": (lambda x: (2 * x).softmax(0) + x.log_softmax(1) + x.logsumexp(1, True), M),
    "layer_norm": (lambda x, w: F.layer_norm(2 * x + 1, (12,), w, w), M, V),
    "rms_norm": (lambda x, w: F.rms_norm(x + 1, (12,), w), M, V),
    "group_norm": (lambda x, w: F.group_norm(x, 2, w, w), IMAGE, V[:4]),
    "batch_norm": (lambda x, w: F.batch_norm(x, None, None, w, w, training=True), IMAGE, V[:4]),
    "frozen_norm": (lambda x, w: F.batch_norm(x, V[:4], V[4:8].abs(), w, w), IMAGE, V[:4]),
    "attention": (lambda q: F.scaled_dot_product_attention(q, q + 1, q, is_causal=True), HEADS),
    "grouped": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k, M[:1, :6], enable_gqa=True),
        HEADS,
        random(2, 2, 6, 8),
    ),
    "conv": (
        lambda x, w: F.conv2d(x, w, V[:6], (2, 1), (1, 2), (1, 2), 2),
        IMAGE,
        random(6, 2, 3, 2),
    ),
    "conv_transposed": (
        lambda x, w: F.conv_transpose2d(x, w, V[:6], (2, 3), (3, 0), (1, 0), 2, (1, 2)),
        IMAGE,
        random(4, 3, 3, 2),
    ),
    "conv3d": (lambda x, w: F.conv3d(x[None], w, padding=1), IMAGE, random(3, 2, 2, 3, 2)),
    "max_pool": (lambda x: F.max_pool2d(3 * x, 3, 2, 1, ceil_mode=True), IMAGE),
    "max_pool1d": (lambda x: F.max_pool1d(3 * x, 3, 2, dilation=2), M),
    "avg_pool": (
        lambda x: F.avg_pool2d(x, 3, 2, 1, True) + F.avg_pool2d(x, 3, 2, 1, True, False),
        IMAGE,
    ),
    "adaptive_pool": (lambda x: F.adaptive_avg_pool2d(x, (3, 4)), IMAGE),
    "interpolate": (lambda x: F.interpolate(x, (10, 4), mode="bilinear"), IMAGE),
    "interpolate_by": (lambda x: F.interpolate(x[0], None, 2, "linear", True), IMAGE),
    "lerp": (lambda a, b: torch.lerp(a, b, 0.25), M, N),
    "two_norms": (lambda x: F.layer_norm(x, (12,), eps=1.0) + F.layer_norm(x, (12,)), M),
    "integer_sum": (lambda x: x * (3 * x.detach()).sum(1, True, dtype=torch.int32), M),
    "cross_entropy": (lambda x, i: F.cross_entropy(x, i, label_smoothing=0.1), M, indices(12, 5)),
    "losses": (lambda a, b: F.mse_loss(a, b) + F.smooth_l1_loss(a, b) + F.l1_loss(a, b), M, N),
}


def fixed_operator(reference, inputs):
    def text(name, tensor):
        return f"{name}{list(tensor.shape)}" + ("" if tensor.is_floating_point() else " i64")

    given = ", ".join(text(f"x{place}", x) for place, x in enumerate(inputs))
    return opsweep.operator(f"traced({given}) -> {text('y', reference(*inputs))}", reference)


def in_dtype(name, dtype):
    reference, *inputs = REFERENCES[name]
    return reference, [x.to(dtype) if x.is_floating_point() else x for x in inputs]


# Most close over tensors of floats. On the CPU, batch norm rounds its statistics to the dtype, and
# interpolation its weights.
ONLY_FLOAT = {"interpolate_by", "batch_norm", "frozen_norm", "grouped", "conv", "conv_transposed"}
CASES = [
    (name, dtype)
    for name in REFERENCES
    for dtype in (torch.float32, torch.float64, torch.bfloat16)
    if dtype == torch.float32 or name not in ONLY_FLOAT
]
WRONG_BY = {torch.float32: 1e-3, torch.float64: 1e-10, torch.bfloat16: 0.25}


@pytest.mark.parametrize("name, dtype", CASES, ids=str)
def test_pytorchs_result_passes_and_a_scaled_one_does_not(name, dtype):
    reference, inputs = in_dtype(name, dtype)
    op, y = fixed_operator(reference, inputs), reference(*inputs)
    assert opsweep.assert_matches(op, inputs, y).judged > 0
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, inputs, y * (1 + WRONG_BY[dtype]))


@pytest.mark.parametrize("name", REFERENCES)
def test_autograds_gradients_pass_and_scaled_ones_do_not(name):
    reference, inputs = in_dtype(name, torch.float32)
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    y = reference(*leaves)
    dy = random(1, *y.shape)[0]
    gradients = torch.autograd.grad(y, [x for x in leaves if x.requires_grad], dy)
    op = fixed_operator(reference, inputs)
    assert opsweep.assert_matches(op, [*inputs, dy], [y, *gradients], backward=True).judged > 0
    for wrong in range(len(gradients)):
        got = [one * (1.002 if place == wrong else 1) for place, one in enumerate(gradients)]
        with pytest.raises(opsweep.Failure):
            opsweep.assert_matches(op, [*inputs, dy], [y, *got], backward=True)


@pytest.mark.parametrize(
    "reference",
    [
        lambda a, b: (a << 4) >> 4,
        lambda a, b: (a & 15) | (b << 4),
        lambda a, b: ~(a ^ b),
        lambda a, b: a & b,
    ],
)
def test_bits_are_exact_for_every_byte(reference):
    a = torch.arange(-128, 128, dtype=torch.int8)
    b = a.roll(37) * 5
    op = opsweep.operator("bits(a[N], b[N]) -> y[N]", reference)
    assert opsweep.assert_matches(op, [a, b], reference(a, b)).not_judged == 0
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, [a, b], a)
