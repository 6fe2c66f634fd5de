// A residual add and an RMS norm. The faulty variant adds eps after the root, which ordinary
// activations hardly show.
//
//   opsweep run --impl examples/operators/add_rms_norm.cu

#include <cuda_bf16.h>

#include <opsweep/operator.hpp>

using opsweep::Input;
using opsweep::Output;
using opsweep::Real;

void add_rms_norm(Input x, Input residual, Input weight, Real eps, Output y, Output sum) {
  Real squares = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    sum[i] = x[i] + residual[i];
    squares += stored(sum[i]) * stored(sum[i]);
  }
  const Real scale = rsqrt(squares / x.size() + eps);
  for (int64_t i = 0; i < x.size(); ++i) y[i] = stored(sum[i]) * scale * weight[i];
}

OPSWEEP_OPERATOR(
    "add_rms_norm(x[...,N], residual[...,N], weight[N]; eps = 1e-5 or 1e-6) -> y[...,N], "
    "sum[...,N]",
    add_rms_norm);

// A warp for each row.
template <class T, bool Faulty>
__global__ void add_rms_norm_kernel(const T* x, const T* residual, const T* weight, T* y, T* sum,
                                    int64_t width, float eps) {
  const int64_t row = blockIdx.x * width;
  float squares = 0;
  for (int64_t i = row + threadIdx.x; i < row + width; i += warpSize) {
    sum[i] = static_cast<float>(x[i]) + static_cast<float>(residual[i]);
    squares += static_cast<float>(sum[i]) * static_cast<float>(sum[i]);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  const float mean = squares / static_cast<float>(width);
  const float scale = Faulty ? 1 / (sqrtf(mean) + eps) : rsqrtf(mean + eps);
  for (int64_t i = threadIdx.x; i < width; i += warpSize)
    y[row + i] = static_cast<float>(sum[row + i]) * scale * static_cast<float>(weight[i]);
}

template <class T, bool Faulty>
void launch(opsweep::Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  add_rms_norm_kernel<T, Faulty><<<y.size() / y.dim(-1), 32, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<T>(), call.input(2).data<T>(), y.data<T>(),
      call.output(1).data<T>(), y.dim(-1), call.attr<float>("eps"));
}

OPSWEEP_KERNEL("add_rms_norm", "add_rms_norm", "f32", launch<float, false>);
OPSWEEP_KERNEL("add_rms_norm", "add_rms_norm", "bf16", launch<__nv_bfloat16, false>);
OPSWEEP_KERNEL("add_rms_norm_faulty", "add_rms_norm", "bf16", launch<__nv_bfloat16, true>);
