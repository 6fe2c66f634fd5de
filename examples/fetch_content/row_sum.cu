#include "row_sum.hpp"

namespace {

constexpr int threads = 64;

__global__ void row_sum_kernel(const float* x, float* y, std::int64_t columns) {
  __shared__ float parts[threads];
  float part = 0;
  for (std::int64_t i = threadIdx.x; i < columns; i += threads) part += x[blockIdx.x * columns + i];
  parts[threadIdx.x] = part;
#if WAIT_FOR_ALL_WARPS
  __syncthreads();
#else
  __syncwarp();  // the planted fault: this was enough when a block was one warp
#endif
  if (threadIdx.x != 0) return;
  for (int i = 1; i < threads; ++i) part += parts[i];
  y[blockIdx.x] = part;
}

}  // namespace

void row_sum(const float* x, float* y, std::int64_t rows, std::int64_t columns,
             cudaStream_t stream) {
  if (rows > 0) row_sum_kernel<<<rows, threads, 0, stream>>>(x, y, columns);
}
