// CUDA's math library and 16-bit types, as a user calls them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "half_functions.hpp"
#include "launchers.hpp"

namespace {

template <class T>
__device__ T apply(Math function, T a, T b) {
#define MATH_CASE(name, value, ...) \
  case Math::name: return value;
  switch (function) { MATH_FUNCTIONS(MATH_CASE) }
#undef MATH_CASE
  return 0;
}

template <class T>
__global__ void math_kernel(Math function, const T* a, const T* b, T* y, int size) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) y[i] = apply(function, a[i], b[i]);
}

template <class Pair>
__global__ void half_kernel(HalfMath function, const void* as, const void* bs, void* ys) {
  const Pair a = static_cast<const Pair*>(as)[threadIdx.x];
  const Pair b = static_cast<const Pair*>(bs)[threadIdx.x];
  Pair& y = static_cast<Pair*>(ys)[threadIdx.x];
  if (function == HalfMath::divide) y = a / b;
  if (function == HalfMath::exp) y = h2exp(a);
  if (function == HalfMath::fmod) {
    y.x = fmodf(a.x, b.x);
    y.y = fmodf(a.y, b.y);
  }
}

// htanh came with CUDA 12.8.
template <class Half>
__device__ Half tanh_of_half(Half a) {
#if CUDART_VERSION >= 12080
  return htanh(a);
#else
  return tanhf(a);
#endif
}

template <class Half>
__global__ void every_half_kernel(int function, uint16_t* y) {
  const auto bits = static_cast<uint16_t>(blockIdx.x * blockDim.x + threadIdx.x);
  const Half a = reinterpret_cast<const Half&>(bits);
#define HALF_CASE(name, ...) \
  if (function-- == 0) reinterpret_cast<Half*>(y)[bits] = name(a);
  HALF_FUNCTIONS(HALF_CASE)
#undef HALF_CASE
}

__global__ void naive_mod_kernel(float a, float b, float* y) { *y = a - floorf(a / b) * b; }

}  // namespace

static __global__ void store_constant(int* value) { *value = 1; }

void store_one(int* value) { store_constant<<<1, 1>>>(value); }

void math_f32(Math function, const float* a, const float* b, float* y, int size) {
  math_kernel<<<(size + 127) / 128, 128>>>(function, a, b, y, size);
}

void math_f64(Math function, const double* a, const double* b, double* y, int size) {
  math_kernel<<<(size + 127) / 128, 128>>>(function, a, b, y, size);
}

void math_16(bool brain, HalfMath function, const uint16_t* a, const uint16_t* b, uint16_t* y,
             int size) {
  const auto kernel = brain ? half_kernel<__nv_bfloat162> : half_kernel<__half2>;
  kernel<<<1, size / 2>>>(function, a, b, y);
}

void apply_to_every_half(bool brain, int function, uint16_t* y) {
  const auto kernel = brain ? every_half_kernel<__nv_bfloat16> : every_half_kernel<__half>;
  kernel<<<half_patterns / 256, 256>>>(function, y);
}

void naive_mod(float a, float b, float* y) { naive_mod_kernel<<<1, 1>>>(a, b, y); }
