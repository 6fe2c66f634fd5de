// A PyTorch extension that sums each row of a matrix, with and without a planted fault.
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

namespace {

constexpr int threads = 128;
constexpr int warps = threads / 32;

// One block for each row. Each warp sums its share, and the first thread sums the warps.
template <bool has_barrier>
__global__ void sum_rows(const float* x, float* y, int64_t columns) {
  __shared__ float parts[warps];
  const float* row = x + blockIdx.x * columns;
  float sum = 0;
  for (int64_t i = threadIdx.x; i < columns; i += threads) sum += row[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;

  // The planted fault: without this, the first thread may read a part before it is written.
  if (has_barrier) __syncthreads();

  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < warps; ++warp) sum += parts[warp];
  y[blockIdx.x] = sum;
}

template <bool has_barrier>
at::Tensor row_sum(const at::Tensor& matrix) {
  TORCH_CHECK(matrix.is_cuda() && matrix.dim() == 2, "row_sum takes a matrix on the GPU");
  const at::Tensor x = matrix.contiguous();
  at::Tensor y = x.new_empty({x.size(0)});
  if (y.numel() == 0) return y;
  sum_rows<has_barrier><<<x.size(0), threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.const_data_ptr<float>(), y.mutable_data_ptr<float>(), x.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

}  // namespace

TORCH_LIBRARY(example, library) {
  library.def("row_sum", row_sum<true>);
  library.def("racy_row_sum", row_sum<false>);
}
