// Faults of mod, floor_divide and floor, each named after the public report that it comes from.

#include "common.cuh"

namespace faults {
namespace {

__device__ float mod_by_formula(float a, float b) { return a - b * floorf(a / b); }

__device__ float mod_keeping_zero(float a, float b) {
  const float rest = fmodf(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

__device__ float mod_right(float a, float b) {
  const float rest = mod_keeping_zero(a, b);
  return rest == 0 ? copysignf(0, b) : rest;
}

__device__ int mod_by_reciprocal(int a, int b) {
  const float reciprocal = 1.0F / static_cast<float>(b);
  return a - b * static_cast<int>(floorf(static_cast<float>(a) * reciprocal));
}

__device__ int floor_divide_truncating(int a, int b) {
  return b == 0 ? 0 : static_cast<int>(std::int64_t{a} / b);
}

__device__ int floor_divide_whole(int a, int b) {
  const int truncated = floor_divide_truncating(a, b);
  return (a < 0) != (b < 0) && std::int64_t{truncated} * b != a ? truncated - 1 : truncated;
}

__device__ int mod_whole(int a, int b) {
  return static_cast<int>(a - std::int64_t{b} * floor_divide_whole(a, b));
}

__device__ float floor_of_rounded(float a, float b) { return floorf(a / b); }

__device__ __half floor_of_narrowed(__half a, __half b) {
  return hfloor(__float2half(__half2float(a) / __half2float(b)));
}

__device__ __half floor_then_narrowed(__half a, __half b) {
  return __float2half(floorf(__half2float(a) / __half2float(b)));
}

__device__ float floor_through_int(float x) {
  const auto truncated = static_cast<float>(static_cast<int>(x));
  return truncated > x ? truncated - 1 : truncated;
}

__device__ float floor_right(float x) { return floorf(x); }

__device__ Pair<float> mod_grad_rounded(float dy, float a, float b) {
  return {dy, -dy * floorf(a / b)};
}

__device__ Pair<float> mod_grad_right(float dy, float a, float b) {
  return {dy, -dy * floor_by_remainder(a, b)};
}

}  // namespace

OPSWEEP_KERNEL("mxnet_9844", "mod_grad", "f32", gradient<float, mod_grad_rounded>);
OPSWEEP_KERNEL("mxnet_9844_ok", "mod_grad", "f32", gradient<float, mod_grad_right>);
OPSWEEP_KERNEL("pytorch_37743", "mod", "f32", binary<float, mod_by_formula>);
OPSWEEP_KERNEL("pytorch_37743_ok", "mod", "f32", binary<float, mod_right>);
OPSWEEP_KERNEL("jax_40028", "mod", "f32", binary<float, mod_keeping_zero>);
OPSWEEP_KERNEL("jax_40028_ok", "mod", "f32", binary<float, mod_right>);
OPSWEEP_KERNEL("tinygrad_10321", "mod", "i32", binary<int, mod_by_reciprocal>);
OPSWEEP_KERNEL("tinygrad_10321_ok", "mod", "i32", binary<int, mod_whole>);
OPSWEEP_KERNEL("cupy_7737", "floor_divide", "f32", binary<float, floor_of_rounded>);
OPSWEEP_KERNEL("cupy_7737_ok", "floor_divide", "f32", binary<float, floor_by_remainder<float>>);
OPSWEEP_KERNEL("mxnet_21096", "floor_divide", "f16", binary<__half, floor_of_narrowed>);
OPSWEEP_KERNEL("mxnet_21096_ok", "floor_divide", "f16", binary<__half, floor_then_narrowed>);
OPSWEEP_KERNEL("mlx_4108", "floor_divide", "i32", binary<int, floor_divide_truncating>);
OPSWEEP_KERNEL("mlx_4108_ok", "floor_divide", "i32", binary<int, floor_divide_whole>);
OPSWEEP_KERNEL("tinygrad_11655", "floor", "f32", unary<float, floor_through_int>);
OPSWEEP_KERNEL("tinygrad_11655_ok", "floor", "f32", unary<float, floor_right>);

// The same kernels, with the declarations that their findings name.
OPSWEEP_KERNEL("either_step_ok", "mod_grad", "f32", gradient<float, mod_grad_rounded>)
    .either_step();
OPSWEEP_KERNEL("any_zero_sign_ok", "mod", "f32", binary<float, mod_keeping_zero>).any_zero_sign();

// NumPy's way is right by default, and not up to 2^24.
OPSWEEP_KERNEL("inexact_quotient", "floor_divide", "f32", binary<float, floor_by_remainder<float>>)
    .exact_quotient();

}  // namespace faults
