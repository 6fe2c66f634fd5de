#include "softmax.hpp"
#include "softmax_row.hpp"

namespace {

__global__ void softmax_kernel(const float* x, float* y, std::int64_t rows, std::int64_t columns) {
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row < rows) softmax_row(x + row * columns, y + row * columns, columns);
}

}  // namespace

void softmax(const float* x, float* y, std::int64_t rows, std::int64_t columns,
             cudaStream_t stream) {
  if (rows > 0) softmax_kernel<<<(rows + 63) / 64, 64, 0, stream>>>(x, y, rows, columns);
}
