"""What PyTorch 2.10 gets wrong on the CPU, found with no hint, and its tensors both ways."""

import math

import numpy as np
import pytest
import torch

import opsweep
from opsweep._libraries import Torch


def fmod_grad(dy, a, b):
    a.requires_grad_()
    b.requires_grad_()
    return torch.autograd.grad(torch.fmod(a, b), (a, b), dy)


def only_finding(op, inputs, got, **declared):
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.assert_matches(op, inputs, got, **declared)
    (finding,) = caught.value.findings
    return finding


@pytest.mark.parametrize("seed", [1, 2, 11])
def test_fmods_gradient_takes_the_wrong_step(failure_of, seed):
    (finding,) = failure_of("fmod_grad", fmod_grad, library="torch", seed=seed).findings
    assert (finding.cause, finding.shrunk_elements) == ("wrong_step", 1)
    assert finding.case.startswith("fmod_grad/f32/")


def test_fmods_gradient_on_the_founding_pair():
    inputs = [torch.tensor([float.fromhex(x)]) for x in ("1", "0x1.a6d102p-1", "0x1.6669f8p-8")]
    finding = only_finding("fmod_grad", inputs, fmod_grad(*inputs))
    assert (finding.cause, float(finding.got), float(finding.expected)) == (
        "wrong_step",
        -151,
        -150,
    )


@pytest.mark.parametrize("seed", [1, 2, 11])
def test_one_check_of_remainder_finds_its_nan_and_its_zero(failure_of, seed):
    findings = failure_of("mod", torch.remainder, dtype="f32", library="torch", seed=seed).findings
    assert [finding.cause for finding in findings] == ["special_value"] * 2
    zero, nan = sorted(findings, key=lambda finding: math.isnan(float(finding.got)))
    assert (zero.accepted_by, zero.shrunk_elements) == ("any_zero_sign=True", 1)
    assert math.isnan(float(nan.got)) and math.isfinite(float(nan.expected))
    assert nan.shrunk_elements > 1


def test_remainder_is_nan_only_where_it_is_vectorised():
    short, long = ([torch.full((n,), x) for x in (3e38, 0.5)] for n in (1, 64))
    opsweep.assert_matches("mod", short, torch.remainder(*short))
    assert only_finding("mod", long, torch.remainder(*long)).got.decimal == "nan"


def test_remainder_keeps_the_dividends_zero():
    inputs = torch.tensor([-1.0]), torch.tensor([1.0])
    assert only_finding("mod", inputs, torch.remainder(*inputs)).got.decimal == "-0"
    opsweep.assert_matches("mod", inputs, torch.remainder(*inputs), any_zero_sign=True)


def test_bf16_floor_divide_depends_on_the_length(failure_of):
    findings = failure_of(
        "floor_divide", torch.floor_divide, dtype="bf16", library="torch"
    ).findings
    assert any(one.cause == "wrong_value" and one.shrunk_elements > 1 for one in findings)

    short, long = ([torch.full((n,), x, dtype=torch.bfloat16) for x in (1000, 3)] for n in (1, 64))
    assert torch.floor_divide(*short).item() == 332
    # 333 is past the quotients that bf16 holds exactly, so the operator's own bound takes both.
    opsweep.assert_matches("floor_divide", short, torch.floor_divide(*short), ulps=0)
    finding = only_finding("floor_divide", long, torch.floor_divide(*long), ulps=0)
    assert (float(finding.got), float(finding.expected)) == (334, 332)


def test_right_operators_pass():
    layouts = {"strided": True, "unaligned": True, "library": torch, "seed": 1, "cases": 60}
    opsweep.check("add", torch.add, dtype=[torch.bfloat16, "f16", "i64"], broadcast=True, **layouts)
    opsweep.check("transpose", torch.t, **layouts)
    opsweep.check("topk", lambda x, k: torch.topk(x, k), finite_inputs=True, **layouts)
    opsweep.check("relu", lambda x: torch.relu(x.requires_grad_()), **layouts)


def test_an_input_that_is_written_to(failure_of):
    (finding,) = failure_of("relu", torch.relu_, library="torch").findings
    assert finding.cause == "input_modified"
    opsweep.check("relu", torch.relu_, library="torch", in_place=(0, 0), strided=True, seed=1)


def test_copies_for_a_device_keep_their_layout_and_come_back(failure_of, monkeypatch):
    """The path that a GPU's tensors take, with the CPU as the device."""

    def layouts_seen():
        seen = []

        def add(a, b):
            if a.numel() > 1:
                steps = [step for step, size in zip(a.stride(), a.shape) if size > 1]
                seen.append((steps, a.data_ptr() % 64))
            return a + b

        opsweep.check("add", add, library="torch", strided=True, unaligned=True, seed=1, cases=80)
        return seen

    shared = layouts_seen()
    monkeypatch.setattr(Torch, "moves", property(lambda _: True, lambda *_: None), raising=False)
    assert layouts_seen() == shared
    assert failure_of("relu", torch.relu_, library="torch").findings[0].cause == "input_modified"


def test_a_processor_that_flushes_subnormals_does_not_bend_the_reference(failure_of):
    assert torch.set_flush_denormal(True)
    try:
        findings = failure_of("mul", torch.mul, library="torch").findings
        opsweep.check("mul", torch.mul, library="torch", seed=11, flushes_subnormals=True)
        assert (torch.tensor(1e-38) * 0.1).item() == 0
    finally:
        torch.set_flush_denormal(False)
    assert findings[0].accepted_by == "flushes_subnormals=True"


def test_the_wrong_library_and_device_are_named(failure_of):
    assert 'did you mean library="torch"?' in str(failure_of("add", torch.add))
    with pytest.raises(ValueError, match="PyTorch cannot use device 'cuda'"):
        opsweep.check("add", torch.add, library="torch", device="cuda")


def test_libraries_may_be_mixed():
    opsweep.check("add", lambda a, b: torch.as_tensor(np.add(a, b)), seed=1)
