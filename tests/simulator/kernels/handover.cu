// Blocks that hand data to each other within one launch.
#include <cuda/atomic>

#include "libraries.hpp"
#include "scratch.cuh"

namespace {

// Thread 0 gets the sum.
__device__ int block_sum(int value) {
  __shared__ int values[library_block];
  values[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int i = 1; i < library_block; ++i) value += values[i];
  }
  __syncthreads();
  return value;
}

__device__ int own_item(const int* in, int size) {
  const int i = blockIdx.x * library_block + threadIdx.x;
  return i < size ? in[i] : 0;
}

// As in the programming guide's section on fences: the writer fences, and the sums are volatile.
__global__ void last_block_kernel(const int* in, int* out, int size, volatile int* sums,
                                  unsigned* arrived) {
  __shared__ bool is_last;
  int sum = block_sum(own_item(in, size));
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(arrived, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  sum = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += library_block) sum += sums[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *out = sum;
}

// Lanes of one warp contend too, which is legal since sm_70.
__global__ void spin_lock_kernel(const int* in, int* out, int size, int* lock) {
  const int first = (blockIdx.x * library_block + threadIdx.x) * 4;
  if (first >= size) return;
  int sum = 0;
  for (int i = first; i < min(first + 4, size); ++i) sum += in[i];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *out += sum;
  __threadfence();
  atomicExch(lock, 0);
}

// Each block waits for the one that took the ticket before its own, so that one has started.
__global__ void chained_scan_kernel(const int* in, int* out, int size, int* counters) {
  cuda::atomic_ref<int, cuda::thread_scope_device> tickets(counters[0]);
  cuda::atomic_ref<int, cuda::thread_scope_device> finished(counters[1]);
  __shared__ int ticket;
  if (threadIdx.x == 0) {
    ticket = tickets.fetch_add(1, cuda::memory_order_relaxed);
    while (finished.load(cuda::memory_order_acquire) != ticket) {
    }
  }
  __syncthreads();
  const int start = ticket * library_block;
  if (const int own = start + threadIdx.x; own < size) {
    int sum = start == 0 ? 0 : out[start - 1];
    for (int i = start; i <= own; ++i) sum += in[i];
    out[own] = sum;
  }
  __syncthreads();
  if (threadIdx.x == 0) finished.store(ticket + 1, cuda::memory_order_release);
}

}  // namespace

void last_block_sum(const int* in, int* out, int size) {
  const int blocks = blocks_for(size, library_block);
  const Scratch<int> sums(blocks);
  const Scratch<unsigned> arrived(1);
  cudaMemsetAsync(arrived.get(), 0, sizeof(unsigned));
  last_block_kernel<<<blocks, library_block>>>(in, out, size, sums.get(), arrived.get());
}

void spin_lock_sum(const int* in, int* out, int size) {
  const Scratch<int> lock(1);
  cudaMemsetAsync(lock.get(), 0, sizeof(int));
  cudaMemsetAsync(out, 0, sizeof(int));
  spin_lock_kernel<<<blocks_for(size, 4 * library_block), library_block>>>(in, out, size,
                                                                           lock.get());
}

void atomic_ref_scan(const int* in, int* out, int size) {
  const Scratch<int> counters(2);
  cudaMemsetAsync(counters.get(), 0, 2 * sizeof(int));
  chained_scan_kernel<<<blocks_for(size, library_block), library_block>>>(in, out, size,
                                                                          counters.get());
}
