// Threads that share memory without an order between them, and sums whose order merely varies.

#include "reduction.cuh"

namespace faults {
namespace {

template <bool synced>
__global__ void through_warp(SUMS sums) {
  __shared__ float parts[warp];
  const float own = sums.partial(blockIdx.x, threadIdx.x, warp);
  parts[threadIdx.x] = own;  // the lane's store
  if (synced) __syncwarp();
  if (threadIdx.x != 0) return;
  float sum = 0;
  for (const float& part : parts) sum += part;  // the first lane's load
  sums.out[blockIdx.x] = sum;
}

__device__ float sum_of_two_warps(float value, float* buffer) {
  value = warp_sum(value);
  if (threadIdx.x % warp == 0) buffer[threadIdx.x / warp] = value;  // the buffer's store
  __syncthreads();
  return buffer[0] + buffer[1];  // the buffer's load
}

// The even terms and then the odd ones, as a softmax takes a maximum and then a sum.
template <bool synced>
__global__ void twice_in_one_buffer(SUMS sums) {
  __shared__ float buffer[2];
  const float even = sum_of_two_warps(sums.partial(blockIdx.x, 2 * threadIdx.x, 4 * warp), buffer);
  if (synced) __syncthreads();
  const float odd =
      sum_of_two_warps(sums.partial(blockIdx.x, 2 * threadIdx.x + 1, 4 * warp), buffer);
  if (threadIdx.x == warp) sums.out[blockIdx.x] = even + odd;
}

template <bool atomic>
__global__ void term_by_term(SUMS sums) {
  const int i = static_cast<int>(thread_index());
  if (i >= sums.elements.count * sums.terms.count) return;
  const int element = i / sums.terms.count;
  const float term = sums.term(element, i % sums.terms.count);
  if (atomic) {
    atomicAdd(&sums.out[element], term);
  } else {
    sums.out[element] += term;  // the plain add
  }
}

template <bool atomic>
void scatter(const Sums& sums, opsweep::Call& call) {
  cudaMemsetAsync(sums.out, 0, sums.elements.count * sizeof(float), call.stream());
  term_by_term<atomic>
      <<<blocks(sums.elements.count * sums.terms.count), block, 0, call.stream()>>>(sums);
}

// Two blocks for each element. The later one to take a ticket adds the halves.
template <bool fenced, class Half>
__global__ void last_block_adds(SUMS sums, Half* halves, unsigned* tickets) {
  const int element = blockIdx.x / 2;
  const float half = warp_sum(sums.partial(element, blockIdx.x % 2 * warp + threadIdx.x, 2 * warp));
  if (threadIdx.x != 0) return;
  halves[blockIdx.x] = half;  // the half's store
  if (fenced) __threadfence();
  if (atomicAdd(&tickets[element], 1) == 0) return;
  if (fenced) __threadfence();
  sums.out[element] = half + halves[blockIdx.x ^ 1];  // the half's load
}

template <bool fenced, class Half = float>
void by_last_block(const Sums& sums, opsweep::Call& call) {
  const int count = sums.elements.count;
  auto* halves = static_cast<Half*>(call.scratch(2 * count * sizeof(float)));
  auto* tickets = zeroed_scratch<unsigned>(call, count);
  last_block_adds<fenced><<<2 * count, warp, 0, call.stream()>>>(sums, halves, tickets);
}

__global__ void adds_under_lock(SUMS sums, int* locks) {
  const int element = blockIdx.x / 2;
  const float half = warp_sum(sums.partial(element, blockIdx.x % 2 * warp + threadIdx.x, 2 * warp));
  if (threadIdx.x != 0) return;
  while (atomicCAS(&locks[element], 0, 1) != 0) {
  }
  __threadfence();
  sums.out[element] += half;
  __threadfence();
  atomicExch(&locks[element], 0);
}

void by_lock(const Sums& sums, opsweep::Call& call) {
  const int count = sums.elements.count;
  cudaMemsetAsync(sums.out, 0, count * sizeof(float), call.stream());
  int* locks = zeroed_scratch<int>(call, count);
  adds_under_lock<<<2 * count, warp, 0, call.stream()>>>(sums, locks);
}

// A float whose loads and stores are relaxed atomics, which never race.
struct Relaxed {
  float value;

  __device__ operator float() const {
    float loaded;
    asm volatile("ld.relaxed.cta.f32 %0, [%1];" : "=f"(loaded) : "l"(&value) : "memory");
    return loaded;
  }
  __device__ void operator=(float stored) {
    asm volatile("st.relaxed.cta.f32 [%0], %1;" ::"l"(&value), "f"(stored) : "memory");
  }
};

// Right for as long as a warp's lanes moved as one, which they need not since Volta.
template <bool synced, class Part>
__global__ void warp_tree(SUMS sums) {
  __shared__ Part parts[warp];
  const int lane = threadIdx.x;
  parts[lane] = sums.partial(blockIdx.x, lane, warp);
  __syncwarp();
  for (int distance = warp / 2; distance > 0; distance /= 2) {
    if (lane < distance) parts[lane] = parts[lane] + parts[lane + distance];  // the step
    if (synced) __syncwarp();
  }
  if (lane == 0) sums.out[blockIdx.x] = parts[0];
}

}  // namespace

SUM_KERNEL("ik_llama_2502", by_blocks<through_warp<false>, warp>);
SUM_KERNEL("ik_llama_2502_ok", by_blocks<through_warp<true>, warp>);
SUM_KERNEL("reuses_buffer", by_blocks<twice_in_one_buffer<false>, 2 * warp>);
SUM_KERNEL("reuses_buffer_ok", by_blocks<twice_in_one_buffer<true>, 2 * warp>).deterministic();
SUM_KERNEL("plain_add", add_grad<scatter<false>>);
SUM_KERNEL("plain_add_ok", add_grad<scatter<true>>);
SUM_KERNEL("unfenced", add_grad<by_last_block<false>>);
SUM_KERNEL("unfenced_ok", add_grad<by_last_block<true>>);
SUM_KERNEL("spin_lock_ok", add_grad<by_lock>);
SUM_KERNEL("unfenced_volatile", add_grad<by_last_block<false, volatile float>>);
SUM_KERNEL("unfenced_volatile_ok", add_grad<by_last_block<true, volatile float>>);
SUM_KERNEL("lockstep", by_blocks<warp_tree<false, Relaxed>, warp>);
SUM_KERNEL("lockstep_ok", by_blocks<warp_tree<true, Relaxed>, warp>);
SUM_KERNEL("lockstep_volatile", by_blocks<warp_tree<false, volatile float>, warp>);
SUM_KERNEL("lockstep_volatile_ok", by_blocks<warp_tree<true, volatile float>, warp>);

SUM_KERNEL("flash_attention_414", add_grad<scatter<true>>).deterministic();
SUM_KERNEL("flash_attention_414_ok", add_grad<scatter<true>>);

}  // namespace faults
