"""Triton kernels, each right or wrong by a switch. A line that a test names ends in a comment."""

from pathlib import Path

import torch
import triton
import triton.language as tl


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


@triton.jit
def scale_kernel(x_ptr, y_ptr, n, factor, MASKED: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)  # load
    tl.store(y_ptr + i, x * factor, mask=(i < n) | (not MASKED))  # store


def scale(x, masked=True, n=None):
    y, n = torch.empty_like(x), n or x.numel()
    scale_kernel[(triton.cdiv(n, 128),)](x, y, n, 2.0, masked, 128)
    return y


@triton.jit
def total_kernel(x_ptr, y_ptr, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x_ptr + tl.program_id(0) * 256 + tl.arange(0, 256)))  # sum
    if ATOMIC:
        tl.atomic_add(y_ptr, part)
    else:
        tl.store(y_ptr, tl.load(y_ptr) + part)  # update


def total(x, atomic=True):
    y = x.new_zeros(())
    total_kernel[(x.numel() // 256,)](x, y, atomic)
    return y


@triton.jit
def tanh_kernel(x_ptr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x_ptr + i, tl.extra.libdevice.tanh(tl.load(x_ptr + i)))


@triton.jit
def texture_kernel(x_ptr):
    query: tl.constexpr = "txq.width.b32 $0, [$1];"
    x = tl.load(x_ptr).to(tl.int64)
    tl.store(x_ptr, tl.inline_asm_elementwise(query, "=r,l", [x], tl.int32, False, 1))  # texture
