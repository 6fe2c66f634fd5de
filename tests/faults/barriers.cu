// Barriers and shuffles that not every thread named takes part in.

#include "reduction.cuh"

namespace faults {
namespace {

template <bool uniform>
__global__ void shared_tree(SUMS sums) {
  __shared__ float parts[2 * warp];
  const int thread = threadIdx.x;
  parts[thread] = sums.partial(blockIdx.x, thread, 2 * warp);
  __syncthreads();
  for (int distance = warp; distance > 0; distance /= 2) {
    if (thread < distance) {
      parts[thread] += parts[thread + distance];
      if (!uniform) __syncthreads();  // the barrier in the branch
    }
    if (uniform) __syncthreads();
  }
  __syncthreads();
  if (thread == 2 * warp - 1) sums.out[blockIdx.x] = parts[0];
}

constexpr int narrow = 8;

template <int lanes>
__global__ void narrow_block(SUMS sums) {
  constexpr unsigned mask = all_lanes >> (warp - lanes);
  float sum = sums.partial(blockIdx.x, threadIdx.x, narrow);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(mask, sum, distance);  // the shuffle
  }
  if (threadIdx.x == 0) sums.out[blockIdx.x] = sum;
}

// Half of the warp waits for the whole of it at a shuffle, and the other half at the barrier.
template <unsigned mask>
__global__ void half_warp(SUMS sums) {
  __shared__ float total;
  if (threadIdx.x < warp / 2) {
    float sum = sums.partial(blockIdx.x, threadIdx.x, warp / 2);
    for (int distance = warp / 4; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(mask, sum, distance);
    }
    if (threadIdx.x == 0) total = sum;
  }
  __syncthreads();
  if (threadIdx.x == warp - 1) sums.out[blockIdx.x] = total;
}

// nvcc merges the two last stores, so in PTX the spare threads seem to go round the barrier.
__global__ void spare_threads_return(SUMS sums, float* totals) {
  __shared__ float parts[warp];
  const int thread = threadIdx.x;
  float* own = totals + blockIdx.x * blockDim.x + thread;
  if (thread >= warp) {
    *own = 0;
    return;
  }
  parts[thread] = warp_sum(sums.partial(blockIdx.x, thread, warp));
  __syncthreads();
  *own = parts[warp - 1 - thread];
}

void by_padded_totals(const Sums& sums, opsweep::Call& call) {
  constexpr int threads = 2 * warp;
  const int count = sums.elements.count;
  auto* totals = static_cast<float*>(call.scratch(count * threads * sizeof(float)));
  spare_threads_return<<<count, threads, 0, call.stream()>>>(sums, totals);
  cudaMemcpy2DAsync(sums.out, sizeof(float), totals, threads * sizeof(float), sizeof(float), count,
                    cudaMemcpyDeviceToDevice, call.stream());
}

}  // namespace

SUM_KERNEL("divergent_barrier", by_blocks<shared_tree<false>, 2 * warp>);
SUM_KERNEL("divergent_barrier_ok", by_blocks<shared_tree<true>, 2 * warp>);
SUM_KERNEL("spare_threads_return_ok", add_grad<by_padded_totals>);
SUM_KERNEL("full_mask", by_blocks<narrow_block<warp>, narrow>);
SUM_KERNEL("full_mask_ok", by_blocks<narrow_block<narrow>, narrow>);
SUM_KERNEL("deadlock", by_blocks<half_warp<all_lanes>, warp>);
SUM_KERNEL("deadlock_ok", by_blocks<half_warp<0xffff>, warp>);

}  // namespace faults
