// A rotary embedding that works out its own angles. The faulty variant keeps the position in the
// tensor's dtype, and bf16 cannot count past 256.
//
//   opsweep run --impl examples/operators/rotary.cu

#include <cuda_bf16.h>

#include <opsweep/operator.hpp>

using opsweep::Input;
using opsweep::Output;
using opsweep::Real;

OPSWEEP_OPERATOR("rotary(x[...,2*H], position[...] i32 < 8192; base = 1e4 or 5e5) -> y[...,2*H]",
                 [](Input x, Real position, Real base, Output y) {
                   const int64_t half = x.size() / 2;
                   for (int64_t i = 0; i < half; ++i) {
                     const Real angle = position * pow(base, Real(-i) / half);
                     y[i] = x[i] * cos(angle) - x[half + i] * sin(angle);
                     y[half + i] = x[half + i] * cos(angle) + x[i] * sin(angle);
                   }
                 });

template <class T, bool Faulty>
__global__ void rotary_kernel(const T* x, const int* position, T* y, int64_t pairs, int64_t half,
                              float base) {
  const int64_t pair = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (pair >= pairs) return;
  const int64_t row = pair / half;
  const int64_t i = pair % half;
  auto place = static_cast<float>(position[row]);
  if (Faulty) place = static_cast<T>(place);
  const float angle = place / powf(base, static_cast<float>(i) / static_cast<float>(half));
  const float first = x[2 * half * row + i];
  const float second = x[2 * half * row + half + i];
  y[2 * half * row + i] = first * cosf(angle) - second * sinf(angle);
  y[2 * half * row + half + i] = second * cosf(angle) + first * sinf(angle);
}

template <class T, bool Faulty>
void launch(opsweep::Call& call) {
  const auto y = call.output(0);
  if (y.size() == 0) return;
  rotary_kernel<T, Faulty><<<(y.size() / 2 + 255) / 256, 256, 0, call.stream()>>>(
      call.input(0).data<T>(), call.input(1).data<int>(), y.data<T>(), y.size() / 2, y.dim(-1) / 2,
      call.attr<float>("base"));
}

OPSWEEP_KERNEL("rotary", "rotary", "f32", launch<float, false>);
OPSWEEP_KERNEL("rotary", "rotary", "bf16", launch<__nv_bfloat16, false>);
OPSWEEP_KERNEL("rotary_faulty", "rotary", "bf16", launch<__nv_bfloat16, true>);
