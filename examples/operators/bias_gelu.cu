// A fused bias and GELU. The faulty variant has lost a digit of 1 / sqrt(2).
//
//   opsweep run --impl examples/operators/bias_gelu.cu

#include <cuda_fp16.h>

#include <opsweep/operator.hpp>

using opsweep::Real;

OPSWEEP_OPERATOR("bias_gelu(x[...,N], bias[N]) -> y[...,N]", [](Real x, Real bias) {
  const Real s = x + bias;
  return s * (1 + erf(s / sqrt(Real(2)))) / 2;
});

template <class T, bool Faulty>
__global__ void bias_gelu_kernel(const T* x, const T* bias, T* y, int64_t size, int64_t width) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const float s = static_cast<float>(x[i]) + static_cast<float>(bias[i % width]);
  y[i] = 0.5F * s * (1 + erff(s * (Faulty ? 0.7071678F : 0.70710678F)));
}

template <class T, bool Faulty>
void launch(opsweep::Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  bias_gelu_kernel<T, Faulty><<<(y.size() + 255) / 256, 256, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<T>(), y.data<T>(), y.size(), y.dim(-1));
}

OPSWEEP_KERNEL("bias_gelu", "bias_gelu", "f32", launch<float, false>);
OPSWEEP_KERNEL("bias_gelu", "bias_gelu", "f16", launch<__half, false>);
OPSWEEP_KERNEL("bias_gelu_faulty", "bias_gelu", "f32", launch<float, true>);
