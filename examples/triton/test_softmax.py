"""A Triton softmax, checked against PyTorch's on the simulator. It needs no GPU:

    pytest examples/triton

The second test fails, on a planted fault: it pads each row with zeros, which count in the sum.
"""

import torch
import triton
import triton.language as tl

import opsweep

BLOCK = 1024  # the longest row


@triton.jit
def softmax_kernel(x_ptr, y_ptr, n, PADDING: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    x = tl.load(x_ptr + at, mask=columns < n, other=PADDING).to(tl.float32)
    e = tl.exp(x - tl.max(x))
    tl.store(y_ptr + at, e / tl.sum(e), mask=columns < n)


def softmax(x, padding=-float("inf")):
    y = torch.empty_like(x)
    softmax_kernel[(x.shape[:-1].numel(),)](x, y, x.shape[-1], padding, BLOCK)
    return y


def zero_padded_softmax(x):
    return softmax(x, padding=0.0)


SOFTMAX = opsweep.operator("my_softmax(x[...,N]) -> y[...,N]", lambda x: torch.softmax(x, -1))

# max_dim declares that the last axis of input 0 has at most BLOCK elements.
OPTIONS = {"dtype": "bf16", "device": "sim", "max_dim": (0, -1, BLOCK)}


def test_softmax():
    opsweep.check(SOFTMAX, softmax, **OPTIONS)


def test_zero_padded_softmax():
    opsweep.check(SOFTMAX, zero_padded_softmax, **OPTIONS)
