"""Correct Triton kernels. test_triton_faults.py plants each fault in a copy of this file."""

import torch
import triton
import triton.language as tl


def rows_of(x):
    """A matrix whose rows are dense, but need not be adjacent."""
    rows = x.reshape(x.shape[:-1].numel(), x.shape[-1])
    return rows if rows.stride(1) == 1 else rows.contiguous()


@triton.jit(do_not_specialize=["n"])
def swiglu_kernel(a_ptr, b_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a = tl.load(a_ptr + at, at < n).to(tl.float32)
    b = tl.load(b_ptr + at, at < n).to(tl.float32)
    tl.store(y_ptr + at, a * tl.sigmoid(a) * b, at < n)


@triton.jit(do_not_specialize=["n"])
def swiglu_grad_kernel(dy_ptr, a_ptr, b_ptr, da_ptr, db_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    dy = tl.load(dy_ptr + at, at < n).to(tl.float32)
    a = tl.load(a_ptr + at, at < n).to(tl.float32)
    b = tl.load(b_ptr + at, at < n).to(tl.float32)
    s = tl.sigmoid(a)
    tl.store(da_ptr + at, dy * b * s * (1 + a * (1 - s)), at < n)
    tl.store(db_ptr + at, dy * (a * s), at < n)


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        y, n = torch.empty_like(a), a.numel()
        swiglu_kernel[(triton.cdiv(n, 256),)](a, b, y, n, BLOCK=256)
        return y

    @staticmethod
    def backward(ctx, dy):
        a, b = ctx.saved_tensors
        da, db, n = torch.empty_like(a), torch.empty_like(b), a.numel()
        swiglu_grad_kernel[(triton.cdiv(n, 256),)](dy.contiguous(), a, b, da, db, n, BLOCK=256)
        return da, db


def swiglu(a, b):
    return SwiGLU.apply(a, b)


@triton.jit(do_not_specialize=["x_stride", "n"])
def rms_norm_kernel(x_ptr, w_ptr, y_ptr, x_stride, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    x_ptr += row * x_stride
    y_ptr += row * n
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, at < n, 0.0).to(tl.float32)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares) / n + eps)
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, at < n).to(tl.float32)
        w = tl.load(w_ptr + at, at < n).to(tl.float32)
        tl.store(y_ptr + at, x * scale * w, at < n)


def rms_norm(x, w):
    rows, y = rows_of(x), x.new_empty(x.shape)
    m, n = rows.shape
    rms_norm_kernel[(m,)](rows, w.contiguous(), y, rows.stride(0), n, 1e-6, BLOCK=128)
    return y


@triton.jit(do_not_specialize=["n"])
def softmax_kernel(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * n + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < n
    x = tl.load(x_ptr + at, inside, -float("inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x))
    tl.store(y_ptr + at, e / tl.sum(e), inside)


def softmax(x):
    """For rows of up to 1,024 elements."""
    y = torch.empty_like(x)
    softmax_kernel[(x.shape[:-1].numel(),)](x, y, x.shape[-1], BLOCK=1024)
    return y


@triton.autotune(
    [
        triton.Config({"TILE": 32, "TILE_K": 32}, num_warps=2, num_stages=1),
        triton.Config({"TILE": 16, "TILE_K": 32}, num_warps=1, num_stages=1),
        triton.Config({"TILE": 32, "TILE_K": 16}, num_warps=2, num_stages=1),
    ],
    key=["m", "n", "k"],
)
@triton.jit(do_not_specialize=["m", "n", "k"])
def matmul_kernel(a_ptr, b_ptr, c_ptr, m, n, k, TILE: tl.constexpr, TILE_K: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    c = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, k, TILE_K):
        p = start + tl.arange(0, TILE_K)
        a = tl.load(a_ptr + i * k + p[None, :], (i < m) & (p[None, :] < k), 0.0)
        b = tl.load(b_ptr + p[:, None] * n + j, (p[:, None] < k) & (j < n), 0.0)
        c = tl.dot(a, b, c)
    tl.store(c_ptr + i * n + j, c, (i < m) & (j < n))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(config):
        return triton.cdiv(m, config["TILE"]), triton.cdiv(n, config["TILE"])

    matmul_kernel[grid](a, b, c, m, n, k)
    return c


@triton.jit(do_not_specialize=["heads", "half"])
def rope_kernel(x_ptr, cos_ptr, sin_ptr, y_ptr, heads, half, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    position = row // heads
    for start in range(0, half, BLOCK):
        at = start + tl.arange(0, BLOCK)
        cos = tl.load(cos_ptr + position * half + at, at < half).to(tl.float32)
        sin = tl.load(sin_ptr + position * half + at, at < half).to(tl.float32)
        first = 2 * row * half + at
        x1 = tl.load(x_ptr + first, at < half).to(tl.float32)
        x2 = tl.load(x_ptr + first + half, at < half).to(tl.float32)
        tl.store(y_ptr + first, x1 * cos - x2 * sin, at < half)
        tl.store(y_ptr + first + half, x2 * cos + x1 * sin, at < half)


def rope(x, cos, sin):
    positions, heads, _, half = x.shape
    rotated = torch.empty_like(x)
    rope_kernel[(positions * heads,)](x, cos, sin, rotated, heads, half, BLOCK=128)
    return rotated


@triton.jit(do_not_specialize=["m", "n"])
def column_sum_kernel(x_ptr, sums_ptr, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    """Each program adds up to ROWS rows into the sums."""
    first = tl.program_id(0) * ROWS
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    part = tl.zeros([BLOCK], tl.float32)
    for row in range(first, tl.minimum(first + ROWS, m)):
        part += tl.load(x_ptr + row * n + at, at < n)
    tl.atomic_add(sums_ptr + at, part, at < n, sem="relaxed")


def column_sum(x):
    m, n = x.shape
    sums = torch.zeros(n, dtype=torch.float32, device=x.device)
    column_sum_kernel[(triton.cdiv(m, 32), triton.cdiv(n, 128))](x, sums, m, n, ROWS=32, BLOCK=128)
    return sums.to(x.dtype)
