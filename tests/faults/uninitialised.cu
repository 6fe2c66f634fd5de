// Sums that count on memory starting as zeros, which on a GPU it often does.

#include "reduction.cuh"

namespace faults {
namespace {

template <bool fills_all>
__global__ void short_rows(SUMS sums) {
  __shared__ float parts[warp];
  const int lane = threadIdx.x;
  if (fills_all || lane < sums.terms.count) parts[lane] = sums.partial(blockIdx.x, lane, warp);
  __syncthreads();
  if (lane != 0) return;
  float sum = 0;
  for (const float& part : parts) sum += part;  // the shared load
  sums.out[blockIdx.x] = sum;
}

__global__ void via_totals(SUMS sums, float* totals) {
  const float sum = warp_sum(sums.partial(blockIdx.x, threadIdx.x, warp));
  if (threadIdx.x != 0) return;
  totals[blockIdx.x] += sum;  // the scratch load
  sums.out[blockIdx.x] = totals[blockIdx.x];
}

template <bool cleared>
void by_scratch(const Sums& sums, opsweep::Call& call) {
  const int count = sums.elements.count;
  float* totals = cleared ? zeroed_scratch<float>(call, count)
                          : static_cast<float*>(call.scratch(count * sizeof(float)));
  via_totals<<<count, warp, 0, call.stream()>>>(sums, totals);
}

// An index that is not known to the compiler keeps the array in local memory.
template <int cleared>
__global__ void in_slots(SUMS sums) {
  float slots[4];
  for (int slot = 0; slot < cleared; ++slot) slots[(slot + blockIdx.x) % 4] = 0;
  slots[threadIdx.x % 4] += sums.partial(blockIdx.x, threadIdx.x, warp);  // the local load
  const float sum = warp_sum(slots[threadIdx.x % 4]);
  if (threadIdx.x == 0) sums.out[blockIdx.x] = sum;
}

// The math library branches on its argument, and looks up tables by it. Here that is garbage in the
// tile's second half, whose results nothing reads.
__global__ void computes_on_padding(SUMS sums) {
  __shared__ float tile[2 * warp], spare[2 * warp];
  const int thread = threadIdx.x;
  if (thread < warp) tile[thread] = sums.partial(blockIdx.x, thread, warp);
  const float x = static_cast<volatile float*>(tile)[thread];
  if (blockIdx.x == 0) spare[thread] = sinf(x) + powf(x, 1.5F) + tanhf(x) + cos(double{x});
  __syncthreads();
  if (thread >= warp) return;
  const float sum = warp_sum(tile[thread]);
  if (thread == 0) sums.out[blockIdx.x] = blockIdx.x == 0 && spare[1] == -7 ? 0 : sum;
}

}  // namespace

SUM_KERNEL("stale_shared", by_blocks<short_rows<false>, warp>);
SUM_KERNEL("stale_shared_ok", by_blocks<short_rows<true>, warp>);
SUM_KERNEL("stale_scratch", add_grad<by_scratch<false>>);
SUM_KERNEL("stale_scratch_ok", add_grad<by_scratch<true>>);
SUM_KERNEL("stale_local", by_blocks<in_slots<3>, warp>);
SUM_KERNEL("stale_local_ok", by_blocks<in_slots<4>, warp>);
SUM_KERNEL("computes_on_padding_ok", by_blocks<computes_on_padding, 2 * warp>);

}  // namespace faults
