// Kernels to plant faults in, and kernels that make a NaN. Tests find lines by their comments.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <cub/warp/warp_reduce.cuh>
#include <opsweep/kernel.hpp>

namespace {

using Index = std::int64_t;
using Kernel = void (*)(const float*, float*, Index);

template <Kernel kernel>
void by_element(opsweep::Call& call) {
  const Index n = call.input(0).size();
  if (n == 0) return;
  kernel<<<(n + 127) / 128, 128, 0, call.stream()>>>(call.input(0).data<float>(),
                                                     call.output(0).data<float>(), n);
}

template <Kernel kernel, int threads>
void by_row(opsweep::Call& call) {
  const opsweep::Tensor x = call.input(0);
  if (x.size() == 0) return;
  kernel<<<x.size() / x.dim(-1), threads, 0, call.stream()>>>(
      x.data<float>(), call.output(0).data<float>(), x.dim(-1));
}

__device__ Index own_element() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

__global__ void relu(const float* x, float* y, Index n) {
  const Index i = own_element();
  if (i >= n) return;  // the bound
  if (n % 4 == 0) {
    y[i] = x[i] < 0 ? 0 : x[i];  // the comparison with zero
  } else {
    const float v = x[i];
    static_cast<volatile float*>(y)[i] = signbit(v) && !isnan(v) ? 0 : v;  // only for odd sizes
  }
}

__global__ void wrong_relu(const float* x, float* y, Index n) {
  if (const Index i = own_element(); i < n) y[i] = x[i];
}

__global__ void unsimulated_relu(const float*, float*, Index) { asm volatile("pmevent 1;"); }

__global__ void row_sum(const float* x, float* y, Index n) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();  // the first barrier
  float sum = 0;
#pragma unroll 1
  for (Index i = threadIdx.x; i < n; i += 64) sum += x[blockIdx.x * n + i];  // the accumulator
#pragma unroll 1
  for (int distance = 16; distance > 0; distance /= 2)  // a mutant of this never ends
    sum += __shfl_xor_sync(~0U, sum, distance);         // the shuffle
  if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);    // the atomic
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}

__global__ void library_sum(const float* x, float* y, Index n) {
  __shared__ cub::WarpReduce<float>::TempStorage storage;
  float sum = 0;
  for (Index i = threadIdx.x; i < n; i += 32) sum += x[blockIdx.x * n + i];
  sum = cub::WarpReduce<float>(storage).Sum(sum);  // a call of CUB
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

// It is only listed, and never judged.
__global__ void assorted(const float* x, float* y, Index n) {
  const Index i = own_element();
  if (i >= n) return;
  float v = x[i];
  v = logf(v);                                     // a call of logf
  v = tanhf(v);                                    // a call of tanhf
  v = 2.5F * expf(v - 3);                          // arithmetic around expf
  v = __half2float(__float2half(v));               // a conversion
  __threadfence();                                 // a fence
  asm volatile("cp.async.wait_all;");              // a wait
  cooperative_groups::this_thread_block().sync();  // a group's barrier
  v = __fadd_rn(__fadd_rn(v, x[0]), x[n - 1]);     // two additions
  y[i] = floorf(v);                                // the floor
}

__device__ __noinline__ float twice_halved(float x) { return x * 0.5F * 2; }

// The overflow reaches the output through shared memory, a shuffle and a call. An infinity that is
// made earlier does not.
__global__ void overflowing_softmax(const float* x, float* y, Index n) {
  __shared__ float parts[32];
  x += blockIdx.x * n;
  y += blockIdx.x * n;
  float sum = fminf(0, fabsf(x[0]) * 3e38F * 3e38F);                // a harmless infinity
  for (Index i = threadIdx.x; i < n; i += 32) sum += __expf(x[i]);  // the overflow
  parts[threadIdx.x] = sum;
  __syncwarp();
  sum = parts[31 - threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  sum = twice_halved(sum);
  for (Index i = threadIdx.x; i < n; i += 32) y[i] = sum * 0 + 1.0F / n;
}

__global__ void passes_nan_on(const float* x, float* y, Index n) {
  const Index i = own_element();
  if (i < n) y[i] = x[i] < 0 && x[i] > -INFINITY ? 0 : x[i] * 1.0F;
}

__global__ void subtracts_infinities(const float* x, float* y, Index n) {
  const Index i = own_element();
  if (i >= n) return;
  const float v = x[i];
  y[i] = v < 0 ? 0 : v + __fsub_rn(v, v);  // the difference of infinities
}

__device__ float at_least_two(const float* x) { return fminf(fabsf(x[0]), 1) + 2; }

// Each of these has a second infinity close by, which does not reach the output.
__global__ void upper_half(const float* x, float* y, Index n) {
  __shared__ __half2 pairs[128];
  const __half low = __float2half(at_least_two(x) * 1e6F);
  const __half high = __float2half(at_least_two(x) * 2e6F);  // origin of upper_half
  pairs[threadIdx.x] = __halves2half2(low, high);
  const __half kept = reinterpret_cast<volatile __half*>(pairs)[2 * threadIdx.x + 1];
  if (own_element() < n) y[own_element()] = __half2float(kept);
}

__global__ void other_lane(const float* x, float* y, Index n) {
  const float unused = at_least_two(x) * 3e38F;
  const float used = at_least_two(x) / 1e-45F;  // origin of other_lane
  const float passed = __shfl_sync(~0U, threadIdx.x == 5 ? unused : used, 0);
  if (own_element() < n) y[own_element()] = passed;
}

__global__ void atomic_sum(const float* x, float* y, Index n) {
  if (own_element() >= n) return;
  y[own_element()] = at_least_two(x) * 1e38F;
  atomicAdd(&y[own_element()], 3e38F);  // origin of atomic_sum
}

__global__ void log_of_zero(const float* x, float* y, Index n) {
  const float logarithm = logf(fminf(fabsf(x[0]), 0));  // origin of log_of_zero
  if (own_element() < n) y[own_element()] = logarithm + fabsf(logarithm);
}

__global__ void larger_of_two(const float* x, float* y, Index n) {
  const float low = -at_least_two(x) * 3e38F;
  const float high = at_least_two(x) / 1e-45F;  // origin of larger_of_two
  if (own_element() < n) y[own_element()] = fmaxf(low, high);
}

__device__ float spare;
__device__ __noinline__ float first_of(float a, float b) {
  spare = b;
  return a;
}

__global__ void twin_arguments(const float* x, float* y, Index n) {
  const float wanted = at_least_two(x) * 3e38F;
  const float other = at_least_two(x) / 1e-45F;
  if (own_element() == 0 && n > 0) y[0] = first_of(wanted, other);
}

__device__ float least = -1;
__global__ void lazy_relu(const float* x, float* y, Index n, bool is_first) {
  if (is_first) least = 0;  // the first launch
  for (Index i = 0; i < n; ++i) y[i] = fmaxf(x[i], least);
}

void launch_lazy_relu(opsweep::Call& call) {
  static bool is_first = true;
  lazy_relu<<<1, 1, 0, call.stream()>>>(call.input(0).data<float>(), call.output(0).data<float>(),
                                        call.input(0).size(), is_first);
  is_first = false;
}

// For 100 elements, as a server keeps a graph and its buffers for each size.
void launch_kept_graph(opsweep::Call& call) {
  constexpr Index n = 100;
  static float* buffer = nullptr;
  static cudaGraphExec_t kept = nullptr;
  if (kept == nullptr) {
    cudaMalloc(&buffer, 2 * n * sizeof(float));
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    relu<<<1, 128, 0, stream>>>(buffer, buffer + n, n);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&kept, graph, 0);
  }
  cudaMemcpyAsync(buffer, call.input(0).data<float>(), n * sizeof(float), cudaMemcpyDefault,
                  call.stream());
  cudaGraphLaunch(kept, call.stream());
  cudaMemcpyAsync(call.output(0).data<float>(), buffer + n, n * sizeof(float), cudaMemcpyDefault,
                  call.stream());
}

__global__ void lone_row(const float* x, float* y, Index n) {
  float sum = 0;
  for (Index i = 0; i < n && threadIdx.x == 0; ++i) sum += x[blockIdx.x * n + i];
  if (threadIdx.x != 0) return;
  if (gridDim.x == 1) *static_cast<volatile float*>(y) = sum;  // a batch of one
  if (gridDim.x > 1) y[blockIdx.x] = sum;
}

}  // namespace

OPSWEEP_KERNEL("larger_of_two", "relu", "f32", by_element<larger_of_two>).finite_inputs();
OPSWEEP_KERNEL("twin_arguments", "relu", "f32", by_element<twin_arguments>).finite_inputs();
OPSWEEP_KERNEL("lazy_relu", "relu", "f32", launch_lazy_relu).finite_inputs();
OPSWEEP_KERNEL("kept_graph", "relu", "f32", launch_kept_graph).finite_inputs();
OPSWEEP_KERNEL("lone_row", "sum", "f32", (by_row<lone_row, 32>)).not_empty().batch_invariant();
OPSWEEP_KERNEL("relu", "relu", "f32", by_element<relu>).any_zero_sign();
OPSWEEP_KERNEL("aligned_relu", "relu", "f32", by_element<relu>).multiple_of(0, -1, 4);
OPSWEEP_KERNEL("wrong_relu", "relu", "f32", by_element<wrong_relu>);
OPSWEEP_KERNEL("unsimulated_relu", "relu", "f32", by_element<unsimulated_relu>);
OPSWEEP_KERNEL("assorted", "relu", "f32", by_element<assorted>);
OPSWEEP_KERNEL("passes_nan_on", "relu", "f32", by_element<passes_nan_on>);
OPSWEEP_KERNEL("subtracts_infinities", "relu", "f32", by_element<subtracts_infinities>)
    .any_zero_sign();
OPSWEEP_KERNEL("row_sum", "sum", "f32", (by_row<row_sum, 64>)).not_empty();
OPSWEEP_KERNEL("library_sum", "sum", "f32", (by_row<library_sum, 32>)).not_empty();
OPSWEEP_KERNEL("overflowing_softmax", "softmax", "f32", (by_row<overflowing_softmax, 32>))
    .finite_inputs();
OPSWEEP_KERNEL("upper_half", "relu", "f32", by_element<upper_half>).finite_inputs();
OPSWEEP_KERNEL("other_lane", "relu", "f32", by_element<other_lane>).finite_inputs();
OPSWEEP_KERNEL("atomic_sum", "relu", "f32", by_element<atomic_sum>).finite_inputs();
OPSWEEP_KERNEL("log_of_zero", "relu", "f32", by_element<log_of_zero>).finite_inputs();
