"""Operators whose reference is written in PyTorch: sweeps, steps, modules, seeds and refusals."""

import copy
import json
import math
import random
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import opsweep

QUICK = {"seed": 11, "cases": 40}
ROWS = "(x[...,N]) -> y[...,N]"
PAIR = "(a[...,N], b[...,N]) -> y[...,N]"


def swiglu(a, b):
    return F.silu(a) * b


def rms_norm(x, w, eps):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype) * w


SWIGLU = opsweep.operator("my_swiglu" + PAIR, swiglu)
RMS_NORM = opsweep.operator("my_norm(x[...,N], w[N]; eps = 1e-6) -> y[...,N]", rms_norm)


def causes(failure):
    return {finding.cause for finding in failure.findings}


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("op, function", [(SWIGLU, swiglu), (RMS_NORM, rms_norm)])
def test_a_reference_passes_against_itself_forward_and_backward(op, function, dtype):
    result = opsweep.check(op, function, dtype=dtype, backward=True, **QUICK)
    assert result.judged > result.not_judged


def test_a_kernel_may_skip_the_references_roundings_and_use_another_formula():
    def fused(a, b):
        return (b.float() * a.float() / (1 + torch.exp(-a.float().clamp(min=-80)))).to(a.dtype)

    assert opsweep.check(SWIGLU, fused, dtype="f16", finite_inputs=True, **QUICK).judged > 0


def test_a_wrong_function_is_shrunk_to_one_element(failure_of):
    failure = failure_of(SWIGLU, lambda a, b: F.gelu(a) * b, cases=20, finite_inputs=True)
    assert "wrong_value" in causes(failure) and failure.findings[0].shrunk_elements == 1


def test_a_narrow_accumulator_is_caught(failure_of):
    def narrow(x, w, eps):
        total = sum(x[..., k, None].square() for k in range(x.shape[-1]))
        return (x.float() * torch.rsqrt(total.float() / x.shape[-1] + eps)).to(x.dtype) * w

    failure = failure_of(RMS_NORM, narrow, dtype="bf16", shape=(4, 700), cases=10, fail_fast=True)
    assert "wrong_value" in causes(failure)


def test_a_wrong_gradient_shows_only_with_backward(failure_of):
    def no_gradient_through_the_gate(a, b):
        return (a.float() * torch.sigmoid(a.float()).detach() * b).to(a.dtype)

    options = {"finite_inputs": True, "dtype": "f16", "cases": 20}
    opsweep.check(SWIGLU, no_gradient_through_the_gate, seed=11, **options)
    failure = failure_of(SWIGLU, no_gradient_through_the_gate, backward=True, **options)
    assert failure.findings[0].expected.name.startswith("da")


def test_a_float_cast_does_not_spoil_the_reference():
    op = opsweep.operator("cancel" + ROWS, lambda x: (x.float() + 1).double() - 1)
    x = torch.full((8,), 1e-3, dtype=torch.float64)
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.assert_matches(op, [x], 2 * x)
    assert float(caught.value.findings[0].expected) == pytest.approx(1e-3, rel=1e-12)


def test_a_catalogue_operator_inside_keeps_its_own_bound():
    op = opsweep.operator("shifted_norm" + ROWS, lambda x: 3 * F.layer_norm(2 * x, x.shape[-1:]))
    x = 300 + torch.randn(16, 256, generator=torch.Generator().manual_seed(0))
    wide = 2 * x
    mean = wide.mean(-1, keepdim=True)
    opsweep.assert_matches(op, [x], 3 * F.layer_norm(wide, (256,)))
    one_pass = wide.square().mean(-1, keepdim=True) - mean.square()
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, [x], 3 * (wide - mean) * torch.rsqrt(one_pass + 1e-5))


@pytest.mark.parametrize(
    "reference, is_elementwise",
    [
        (lambda x: x.softmax(-1), False),
        (lambda x: F.layer_norm(x, x.shape[-1:], x[0], x[0]), False),
        (lambda x: F.rms_norm(x, x.shape[-1:], x[0]), False),
        (F.silu, True),
    ],
)
def test_a_row_operator_of_the_catalogue_gets_the_row_families(reference, is_elementwise):
    op = opsweep.operator("rows(x[M,N]) -> y[M,N]", reference)
    assert json.loads(json.loads(op.save().read_text())["graph"])["elementwise"] == is_elementwise


def test_either_side_of_a_step_passes_and_nothing_between():
    op = opsweep.operator("bucket" + ROWS, lambda x: 10 * torch.floor(x * 0.1) + 1)
    x = torch.tensor([30.0, 35.0])
    for side in (21.0, 31.0):
        opsweep.assert_matches(op, [x], torch.tensor([side, 31.0]))
    for wrong in ([26.0, 31.0], [41.0, 31.0], [31.0, 21.0]):
        with pytest.raises(opsweep.Failure):
            opsweep.assert_matches(op, [x], torch.tensor(wrong))


def test_a_quotient_of_inputs_must_be_on_the_right_side():
    op = opsweep.operator("wraps" + PAIR, lambda a, b: 2 * torch.floor(a / b) + 1)
    a, b = torch.tensor([0.82581335]), torch.tensor([0.0054689627])
    opsweep.assert_matches(op, [a, b], torch.tensor([301.0]))
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.assert_matches(op, [a, b], torch.tensor([303.0]))
    assert causes(caught.value) == {"wrong_step"}
    opsweep.assert_matches(op, [a, b], torch.tensor([303.0]), either_step=True)


def test_a_near_tie_may_go_to_either_index():
    op = opsweep.operator("best(x[M,N]) -> y[M] i64", lambda x: (x * 0.3).argmax(1))
    x = torch.tensor([[1.0, 0.0, 1.0000001, -1.0]])
    for index in (0, 2):
        opsweep.assert_matches(op, [x], torch.tensor([index]))
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, [x], torch.tensor([1]))


def test_tied_indices_may_come_in_any_order_but_only_once():
    op = opsweep.operator("top(x[1,5]) -> y[1,2] i64", lambda x: x.topk(2).indices)
    x = torch.tensor([[5.0, 1, 5, 0, 5]])
    for right in ([0, 2], [4, 0]):
        assert opsweep.assert_matches(op, [x], torch.tensor([right])).not_judged == 0
    for wrong in ([1, 3], [2, 2], [0, 1]):
        with pytest.raises(opsweep.Failure):
            opsweep.assert_matches(op, [x], torch.tensor([wrong]))


@pytest.mark.parametrize("rank", [3, 4])
def test_attention_gives_zeros_for_a_row_that_is_all_masked(rank):
    def attend(q, mask):
        return F.scaled_dot_product_attention(q, q, q, attn_mask=mask)

    q, mask = torch.rand((1, 2, 3, 4)[-rank:]), torch.ones(3, 3, dtype=torch.bool).tril(-1)
    y = attend(q, mask)
    opsweep.assert_matches(attend, (q, mask), y)
    y[..., 0, :] = math.nan
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(attend, (q, mask), y)


def test_a_reference_may_branch_on_its_values(failure_of):
    def branching(x):
        return x * 2 if x.numel() and x.flatten()[0] > 0 else x * 3

    op = opsweep.operator("branch" + ROWS, branching)
    assert opsweep.check(op, branching, **QUICK).judged > 0
    assert "wrong_value" in causes(failure_of(op, lambda x: x * 2, cases=20))


class Block(nn.Module):
    def __init__(self, width=32, heads=4, gain=1.0):
        super().__init__()
        self.heads, self.gain = heads, gain
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        parts = self.qkv(self.first(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q * self.gain, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second(x))))


@pytest.mark.parametrize("dtype, error", [(torch.float32, 3e-4), (torch.bfloat16, 0.05)])
def test_the_bound_stays_useful_through_transformer_blocks(dtype, error):
    torch.manual_seed(0)
    model = nn.Sequential(Block(64), Block(64)).to(dtype).requires_grad_(False)
    x = torch.randn(2, 24, 64, dtype=dtype)
    op = opsweep.operator(model, example=(x,))
    assert opsweep.assert_matches(op, [x], model(x)).not_judged == 0
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, [x], model(x) * (1 + error))


def test_equal_values_round_alike_through_many_layers():
    def layers(x, w, product):
        for _ in range(4):
            x = torch.tanh(product(x, w))
        return x

    def one_by_one(x, w):
        return sum(x[:, k, None] * w[k] for k in range(len(w)))

    op = opsweep.operator("deep(x[M,N], w[N,N]) -> y[M,N]", lambda x, w: layers(x, w, torch.mm))
    for value in (0.1, 0.37, 0.7):
        x, w = torch.full((2, 768), value), torch.full((768, 768), value / 400)
        assert opsweep.assert_matches(op, [x, w], layers(x, w, one_by_one)).not_judged == 0


def test_two_modules_are_given_the_same_drawn_parameters(failure_of):
    options = {"example": (torch.zeros(2, 5, 32),), "cases": 10, "max_dim": [(0, 0, 8), (0, 1, 8)]}
    opsweep.check(Block(), Block(), seed=11, backward=True, **options)
    failure = failure_of(Block(), Block(gain=1.01), fail_fast=True, **options)
    seed_file = failure.findings[0].seed_file
    with pytest.raises(opsweep.Failure):
        opsweep.replay(seed_file, Block(gain=1.01))
    opsweep.replay(seed_file, Block())


def test_a_case_name_gives_a_module_the_same_parameters_for_ever():
    seen = []

    class Spy(nn.Linear):
        def forward(self, input):
            seen.append([*input.flatten().tolist(), *self.weight[0].tolist(), *self.bias.tolist()])
            return super().forward(input)

    op = opsweep.operator("layer(x[1,2]) -> y[1,1]", nn.Linear(2, 1))
    opsweep.replay("layer/bf16/dense/7", Spy(2, 1), op=op, isolate=False)
    assert seen[0] == [0.0703125, 0.28125, 0.53515625, -0.453125, -3.125]


def test_a_gradients_factors_may_come_in_any_order():
    a, b, dy = (torch.tensor([x, 1, 2]) for x in (-34.75, 8.7e9, 1.8e-28))
    gate = torch.sigmoid(a)
    da, db = dy * (gate + a * gate * (1 - gate)) * b, dy * gate * a  # the first underflows
    opsweep.assert_matches(SWIGLU, [a, b, dy], [swiglu(a, b), da, db], backward=True)
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(SWIGLU, [a, b, dy], [swiglu(a, b), 2 * da, db], backward=True)


def test_a_gradient_that_cancels_to_zero_is_judged():
    op = opsweep.operator("centred(x[M,N], b[N]) -> y[M,N]", lambda x, b: (x + b).softmax(0))
    torch.manual_seed(0)
    x, b, dy = (torch.randn(shape, requires_grad=True) for shape in ((9, 5), 5, (9, 5)))
    y = (x + b).softmax(0)
    dx, db = torch.autograd.grad(y, (x, b), dy)
    assert opsweep.assert_matches(op, [x, b, dy], [y, dx, db], backward=True).not_judged == 0
    with pytest.raises(opsweep.Failure):
        opsweep.assert_matches(op, [x, b, dy], [y, dx, db + 1e-3], backward=True)


def test_a_gradient_through_a_nan_is_not_judged():
    op = opsweep.operator("gate" + ROWS, F.relu)
    x, dy = torch.tensor([math.nan, 1.0, -1.0]), torch.ones(3)
    for first in (0.0, 1.0):
        opsweep.assert_matches(op, [x, dy], [x.relu(), torch.tensor([first, 1, 0])], backward=True)


class Quantised(nn.Module):
    """Each instance has other buffers and integers."""

    def __init__(self, gain=1):
        super().__init__()
        self.gain = gain
        self.weight = nn.Parameter(torch.randint(-9, 9, (4,), dtype=torch.int8), False)
        self.scale = nn.Parameter(torch.rand(4), requires_grad=False)
        self.register_buffer("shift", torch.rand(4))

    def forward(self, x):
        return (self.gain * x.float().relu_() * self.weight * self.scale + self.shift).to(x.dtype)


def test_buffers_and_integer_parameters_are_shared_and_keep_their_dtypes(failure_of):
    options = {"example": torch.zeros(3, 4, dtype=torch.bfloat16), "backward": True, "cases": 10}
    opsweep.check(Quantised(), Quantised(), seed=11, **options)
    seed_file = failure_of(Quantised(), Quantised(2), **options).findings[0].seed_file
    assert (
        "scale[4] f32) -> y[B,4], dx[B,4]" in json.loads(Path(seed_file).read_text())["signature"]
    )
    opsweep.replay(seed_file, Quantised())


def test_a_backward_check_may_write_to_an_input_that_is_declared(failure_of):
    options = {"example": torch.zeros(3), "backward": True, "cases": 5}
    opsweep.check(nn.ReLU(True), nn.ReLU(True), in_place=(0, 0), seed=11, **options)
    assert causes(failure_of(nn.ReLU(True), nn.ReLU(True), **options)) == {"input_modified"}


def test_a_recurrent_module_is_traced():
    model, x = nn.LSTM(3, 4).requires_grad_(False), torch.rand(5, 2, 3)
    assert opsweep.assert_matches(model, (x,), model(x)).not_judged == 0


def test_modules_whose_parameters_differ_are_named():
    with pytest.raises(ValueError, match=r"reference has weight \[4, 4\], bias \[4\], and yours"):
        opsweep.check(nn.Linear(4, 4), nn.Linear(4, 4, bias=False), example=torch.zeros(2, 4))


def test_a_function_may_use_the_reference_modules_own_weights():
    model = nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6)).eval()
    before = copy.deepcopy(model.state_dict())
    opsweep.check(model, lambda x: model(x).detach(), example=torch.zeros(3, 8), **QUICK)
    torch.testing.assert_close(model.state_dict(), before)


@pytest.mark.parametrize(
    "reference, example, signature",
    [
        (torch.mm, [(3, 4), (4, 5)], "mm(x0[B,N], x1[N,M]) -> y[B,M]"),
        (lambda a, b: a @ b, [(4, 4), (4, 4)], "reference(a[B,B], b[B,B]) -> y[B,B]"),
        (nn.Linear(4, 6), [(4, 4)], "Linear(input[B,4]) -> y[B,6]"),
        (nn.Conv1d(2, 3, 5, 2), [(1, 2, 20)], "Conv1d(input[1,2,B+4]) -> y[1,3,(B+1)/2]"),
        (lambda x: x.view(-1, 4).sum(1), [(12,)], "reference(x[4*B]) -> y[B]"),
    ],
)
def test_a_signature_is_inferred_from_an_example(reference, example, signature):
    op = opsweep.operator(reference, example=[torch.zeros(shape) for shape in example])
    assert op.signature == signature


def test_an_example_may_have_indices_masks_and_numbers():
    def reference(table, ids, scale, keep):
        return table[ids] * scale * keep[:, None]

    example = torch.zeros(9, 4), torch.tensor([0, 8, 3]), 0.5, torch.tensor([True, False, True])
    assert opsweep.check(reference, reference, example=example, backward=True, **QUICK).judged > 0


def test_an_example_may_nest_its_tensors_and_ignore_labels(failure_of):
    def loss(pair, labels, limit, ignored=-100):
        logits = (pair[0] + pair[1]).clamp(max=limit)
        return F.cross_entropy(logits, labels, ignore_index=ignored, reduction="none")

    def counts_them(pair, labels, limit):
        return loss(pair, labels.clamp(min=0), limit)

    example = (torch.zeros(3, 5), torch.zeros(3, 5)), torch.tensor([4, -100, 0]), math.inf
    opsweep.check(loss, loss, example=example, finite_inputs=True, **QUICK)
    failure_of(loss, counts_them, example=example, finite_inputs=True, cases=10)


def test_a_finding_with_no_seed_file_spells_its_example():
    x = torch.zeros(2, 3)
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.check(torch.neg, torch.abs, example=(x,), seeds=None, cases=5)
    with pytest.raises(opsweep.Failure):
        eval(caught.value.findings[0].replay)


def test_a_seed_file_replays_with_no_reference(failure_of, python):
    wrong = failure_of(RMS_NORM, lambda x, w, eps: rms_norm(x, w, 0.1), backward=True, cases=10)
    script = f"""
        import torch
        def function(x, w, eps):
            return torch.nn.functional.rms_norm(x, w.shape, w, float(os.environ["EPS"]))
        opsweep.replay({wrong.findings[0].seed_file!r}, function)
    """
    assert "opsweep.Failure" in python("again.py", again=script, environment={"EPS": "0.1"}).stdout
    assert python("again.py", environment={"EPS": "1e-6"}).returncode == 0


def test_a_case_name_replays_with_its_operator():
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.check(SWIGLU, torch.mul, seeds=None, cases=5)
    finding = caught.value.findings[0]
    assert "op=SWIGLU" in finding.replay
    with pytest.raises(opsweep.Failure):
        eval(finding.replay)


def test_seed_files_of_another_signature_are_passed_over(failure_of):
    failure_of(lambda x: x + 1, torch.neg, example=torch.zeros(3), cases=5)
    opsweep.check(lambda a, b: a + b, torch.add, example=(torch.zeros(2, 2),) * 2, **QUICK)


@pytest.mark.parametrize(
    "signature, reference",
    [
        (ROWS, lambda x: x * (2 if x.shape[-1] > 1000 else 3)),
        (ROWS, lambda x: x * (2 if x.shape[-1] > 1 else 0)),
        (ROWS, lambda x: x * x.dim()),
        ("(x[B,M,N]) -> y[B,M]", lambda x: x[..., :512].sum(-1)),
    ],
)
def test_a_graph_that_depends_on_a_shape_is_not_saved_as_general(signature, reference):
    with pytest.raises(ValueError, match="no one graph"):
        opsweep.operator("switch" + signature, reference).save()


@pytest.mark.parametrize("op", [SWIGLU, RMS_NORM])
def test_a_gradients_graph_is_saved_for_every_shape(op):
    assert len(json.loads(json.loads(op.save(backward=True).read_text())["graph"])["graphs"]) == 4


def test_a_constant_may_follow_from_a_size():
    scaled = opsweep.operator("scaled" + ROWS, lambda x: x / math.sqrt(x.shape[-1]))
    graphs = json.loads(json.loads(Path(scaled.save()).read_text())["graph"])["graphs"]
    assert {graph["dtype"] for graph in graphs} == {"f16", "bf16", "f32", "f64"}


def through_numpy(x):
    return torch.from_numpy(x.numpy() * 2)


def swallowed(x):
    try:
        return x + x.sum().item()
    except Exception:
        return x


@pytest.mark.parametrize(
    "reference, why, line",
    [
        (through_numpy, "leaves the trace, with .numpy()", "x.numpy() * 2"),
        (swallowed, "takes a float out of the trace", "x.sum().item()"),
        (lambda x: F.dropout(x, 0.1), "draws random numbers, with aten.bernoulli", "F.dropout"),
        (lambda x: x + torch.randn_like(x), "draws random numbers, with aten.randn_like", "randn"),
        (lambda x: torch.lgamma(x), "uses aten.lgamma, an operator that opsweep", "torch.lgamma"),
        (lambda x: x.view(torch.int32) * 1.0, "reads the bits of", "x.view"),
        (lambda x: x * torch.tensor([x.sum()]), "use torch.stack", "torch.tensor"),
        (lambda x: x * random.random(), "two calls at one shape", "test_references"),
        (lambda x: x + x.topk(2, sorted=False)[0].sum(), "sorted=False", "x.topk"),
        (lambda x: x.sum(-1), "returns y in the shape [9], where the signature gives", "given x"),
        (lambda x: x @ x, "raises RuntimeError", "x @ x"),
    ],
)
def test_a_reference_that_cannot_be_traced_is_refused_with_its_line(reference, why, line):
    with pytest.raises(ValueError) as caught:
        opsweep.check(opsweep.operator("refused" + ROWS, reference), torch.clone)
    assert why in str(caught.value) and line in str(caught.value)


def test_a_reference_need_take_only_the_declared_sizes():
    def by_groups(x):
        groups = x.unflatten(-1, (x.shape[-1] // 32, 32))
        return (groups - groups.amax(-1, keepdim=True)).flatten(-2)

    op = opsweep.operator("groups" + ROWS, by_groups)
    assert opsweep.check(op, by_groups, multiple_of=32, **QUICK).judged > 0


def test_a_reference_that_fails_at_some_shape_gives_no_verdict():
    op = opsweep.operator("second" + ROWS, lambda x: x + x[..., 1, None])
    with pytest.raises(opsweep.NoVerdict, match="IndexError") as caught:
        opsweep.check(op, lambda x: x + x[..., min(1, x.shape[-1] - 1), None], seed=11)
    assert caught.value.reason_code == "bad_reference"


@pytest.mark.parametrize(
    "call, why",
    [
        (lambda: opsweep.operator("f(x[N) -> y[N]", torch.neg), "']'"),
        (lambda: opsweep.operator(torch.neg), "call it as"),
        (lambda: opsweep.check(torch.neg, torch.neg), "needs example="),
        (lambda: opsweep.check("exp", torch.exp, backward=True), "rms_norm_grad"),
        (lambda: opsweep.check(torch.neg, torch.neg, example=(3,)), "example must"),
    ],
)
def test_a_wrong_call_is_named(call, why):
    with pytest.raises((TypeError, ValueError), match=why):
        call()
