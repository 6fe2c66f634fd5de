// Kernels that are right only if an approximate instruction is exact, and twins that call CUDA's
// accurate functions, most of which use the same instructions inside.

#include "common.cuh"

namespace faults {
namespace {

__device__ float rough_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ float rough_root(float x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ float rough_quotient(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ float rough_sine(float x) { return __sinf(x); }
__device__ float rough_logarithm(float x) { return __logf(x); }

__device__ float true_tanh(float x) { return tanhf(x); }
__device__ float true_root(float x) { return sqrtf(x); }
__device__ float true_quotient(float a, float b) { return a / b; }
__device__ float true_sine(float x) { return sinf(x); }
__device__ float true_logarithm(float x) { return logf(x); }

// 1 + tanh cancels for a negative x, so even a bf16 result shows the error of tanh.
template <float (*tangent)(float)>
__device__ __nv_bfloat16 gelu_by(__nv_bfloat16 stored) {
  const float x = stored;
  return x / 2 * (1 + tangent(0.7978845608F * (x + 0.044715F * x * x * x)));
}

// A quotient that should be an integer falls just short of it.
template <float (*quotient)(float, float)>
__device__ __half floor_by(__half a, __half b) {
  return floorf(quotient(a, b));
}

__device__ __half half_exp(__half x) { return hexp(x); }
__device__ __half half_log(__half x) { return hlog(x); }

}  // namespace

OPSWEEP_KERNEL("rough_sine", "sin", "f32", unary<float, rough_sine>);
OPSWEEP_KERNEL("rough_sine_ok", "sin", "f32", unary<float, true_sine>);
OPSWEEP_KERNEL("rough_logarithm", "log", "f32", unary<float, rough_logarithm>);
OPSWEEP_KERNEL("rough_logarithm_ok", "log", "f32", unary<float, true_logarithm>);
OPSWEEP_KERNEL("rough_root", "sqrt", "f32", unary<float, rough_root>);
OPSWEEP_KERNEL("rough_root_ok", "sqrt", "f32", unary<float, true_root>);
OPSWEEP_KERNEL("rough_tanh", "tanh", "f32", unary<float, rough_tanh>);
OPSWEEP_KERNEL("rough_tanh_ok", "tanh", "f32", unary<float, true_tanh>);
OPSWEEP_KERNEL("rough_gelu", "gelu_tanh", "bf16", unary<__nv_bfloat16, gelu_by<rough_tanh>>);
OPSWEEP_KERNEL("rough_gelu_ok", "gelu_tanh", "bf16", unary<__nv_bfloat16, gelu_by<true_tanh>>);
OPSWEEP_KERNEL("rough_quotient", "div", "f32", binary<float, rough_quotient>);
OPSWEEP_KERNEL("rough_quotient_ok", "div", "f32", binary<float, true_quotient>);
OPSWEEP_KERNEL("rough_floor", "floor_divide", "f16", binary<__half, floor_by<rough_quotient>>);
OPSWEEP_KERNEL("rough_floor_ok", "floor_divide", "f16", binary<__half, floor_by<true_quotient>>);
OPSWEEP_KERNEL("declared_rough_tanh_ok", "tanh", "f32", unary<float, rough_tanh>)
    .tolerance(0x1p-11, 0);
OPSWEEP_KERNEL("half_exp_ok", "exp", "f16", unary<__half, half_exp>);
OPSWEEP_KERNEL("half_log_ok", "log", "f16", unary<__half, half_log>);

}  // namespace faults
