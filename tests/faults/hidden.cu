// Kernels with two faults, of which the first must not hide the second.

#include "common.cuh"

namespace faults {
namespace {

enum class Also { split_barrier, race, overread };

__device__ float peek(const float* x, int i) {
  return x[i];  // the helper's load
}

__device__ __noinline__ float peek_next(const float* x, int i) {
  return peek(x, i + 1);  // the inlined call
}

template <Also also, int factor>
__global__ void scaled_relu(const float* x, float* y, int n) {
  __shared__ float cells[64];
  const int i = blockIdx.x * 64 + threadIdx.x;
  cells[threadIdx.x] = 1;
  if (also == Also::split_barrier && threadIdx.x < 32) {
    asm volatile("bar.sync 0;  // one side");
  } else {
    asm volatile("bar.sync 0;  // the other");
  }
  if (i >= n) return;
  if (also == Also::overread) cells[threadIdx.x] = peek_next(x, i);  // the real call
  if (also == Also::race) cells[threadIdx.x ^ 32] = 1;
  const float one = static_cast<volatile float*>(cells)[threadIdx.x];
  y[i] = fmaxf(x[i], 0) * factor * (also == Also::overread ? 1 : one);
}

template <Also also, int factor>
void launch_relu(opsweep::Call& call) {
  if (const int n = call.input(0).size()) {
    scaled_relu<also, factor><<<(n + 63) / 64, 64, 0, call.stream()>>>(
        call.input(0).data<float>(), call.output(0).data<float>(), n);
  }
}

}  // namespace

#define RELU_KERNELS(also)                                                                   \
  OPSWEEP_KERNEL(#also "_alone", "relu", "f32", launch_relu<Also::also, 1>).finite_inputs(); \
  OPSWEEP_KERNEL(#also "_and_value", "relu", "f32", launch_relu<Also::also, 2>).finite_inputs()

RELU_KERNELS(split_barrier);
RELU_KERNELS(race);
RELU_KERNELS(overread);

}  // namespace faults
