"""python triton_rms_norm.py SEED: the default sweep of a Triton RMS norm on the simulator."""

import sys

import torch
import triton
import triton.language as tl

import opsweep


@triton.jit
def rms_norm_kernel(x_ptr, w_ptr, y_ptr, n, eps, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + columns
    x = tl.load(x_ptr + at, columns < n, 0.0).to(tl.float32)
    w = tl.load(w_ptr + columns, columns < n).to(tl.float32)
    tl.store(y_ptr + at, x * tl.rsqrt(tl.sum(x * x) / n + eps) * w, columns < n)


def rms_norm(x, w):
    y, n = torch.empty_like(x), x.shape[-1]
    if y.numel():
        rms_norm_kernel[(y.numel() // n,)](x, w, y, n, 1e-6, triton.next_power_of_2(n))
    return y


def reference(x, w):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w


op = opsweep.operator("my_rms_norm(x[...,N], w[N]) -> y[...,N]", reference)
print(opsweep.check(op, rms_norm, dtype="bf16", device="sim", seed=int(sys.argv[1]), seeds=None))
