// Kernels with two faults, of which the first must not hide the second, and kernels with one fault
// that has symptoms.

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
  // NOLINTNEXTLINE(bugprone-branch-clone): two barriers are the fault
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

__global__ void adds_garbage(const float* x, float* y, int n, const float* scratch) {
  for (int i = 0; i < n; ++i) y[i] = fmaxf(x[i], 0) + scratch[0];
  static_cast<void>(static_cast<const volatile float*>(x)[n]);
}

// The search runs on past the end of x, for a value that is not there.
__global__ void scans_on(const float* x, float* y, int n, const float* /*scratch*/) {
  for (int i = 0; i < n; ++i) y[i] = fmaxf(x[i], 0);
  for (int i = n; static_cast<const volatile float*>(x)[i] != 12345;) ++i;
}

// What it loads past the end goes by way of shared memory to the last output.
__global__ void stages_overread(const float* x, float* y, int n, const float* /*scratch*/) {
  __shared__ float next;
  if (threadIdx.x == 1) next = x[n];
  __syncthreads();
  for (int i = 0; i < n && threadIdx.x == 0; ++i) y[i] = fmaxf(x[i], 0) + (i == n - 1 ? next : 0);
}

// Each lane adds its own share of x[i], without an atomic.
__global__ void loses_updates(const float* x, float* y, int n, const float* /*scratch*/) {
  __shared__ float sum;
  for (int i = 0; i < n; ++i) {
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    const float old = sum;
    sum = old + fmaxf(x[i], 0) / 2;
    __syncthreads();
    if (threadIdx.x == 0) y[i] = sum;
  }
}

template <auto kernel, int threads>
void launch_block(opsweep::Call& call) {
  if (const int n = call.input(0).size()) {
    kernel<<<1, threads, 0, call.stream()>>>(call.input(0).data<float>(),
                                             call.output(0).data<float>(), n,
                                             static_cast<float*>(call.scratch(sizeof(float))));
  }
}

}  // namespace

#define RELU_KERNELS(also)                                                                   \
  OPSWEEP_KERNEL(#also "_alone", "relu", "f32", launch_relu<Also::also, 1>).finite_inputs(); \
  OPSWEEP_KERNEL(#also "_and_value", "relu", "f32", launch_relu<Also::also, 2>).finite_inputs()

RELU_KERNELS(split_barrier);
RELU_KERNELS(race);
RELU_KERNELS(overread);
OPSWEEP_KERNEL("overread_and_garbage", "relu", "f32", launch_block<adds_garbage, 1>)
    .finite_inputs();
OPSWEEP_KERNEL("scans_on", "relu", "f32", launch_block<scans_on, 1>).finite_inputs();
OPSWEEP_KERNEL("stages_overread", "relu", "f32", launch_block<stages_overread, 2>).finite_inputs();
OPSWEEP_KERNEL("loses_updates", "relu", "f32", launch_block<loses_updates, 2>).finite_inputs();

}  // namespace faults
