// Kernels as a user might write them, for the time that a default sweep takes: a row kernel, a
// tiled matrix product and a tiled attention.
#include <opsweep/kernel.hpp>

namespace {

using Index = std::int64_t;

constexpr int block = 256;
constexpr int tile = 16;

template <class Combine>
__device__ float over_block(float x, Combine combine) {
  __shared__ float parts[block / 32];
  for (int distance = 16; distance > 0; distance /= 2)
    x = combine(x, __shfl_xor_sync(~0U, x, distance));
  __syncthreads();
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
  __syncthreads();
  x = parts[0];
  for (int warp = 1; warp < block / 32; ++warp) x = combine(x, parts[warp]);
  return x;
}

// A block for each row.
__global__ void softmax(const float* x, float* y, Index n) {
  x += blockIdx.x * n;
  y += blockIdx.x * n;
  float peak = -INFINITY;
  for (Index i = threadIdx.x; i < n; i += block) peak = fmaxf(peak, x[i]);
  peak = over_block(peak, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (Index i = threadIdx.x; i < n; i += block) sum += expf(x[i] - peak);
  sum = over_block(sum, [](float a, float b) { return a + b; });
  for (Index i = threadIdx.x; i < n; i += block) y[i] = expf(x[i] - peak) / sum;
}

void launch_softmax(opsweep::Call& call) {
  const opsweep::Tensor y = call.output(0);
  if (y.size() == 0) return;
  softmax<<<y.size() / y.dim(-1), block, 0, call.stream()>>>(call.input(0).data<float>(),
                                                             y.data<float>(), y.dim(-1));
}

__global__ void matmul(const float* a, const float* b, float* y, Index m, Index n, Index k) {
  __shared__ float left[tile][tile];
  __shared__ float right[tile][tile];
  const Index row = blockIdx.x * Index{tile} + threadIdx.y;
  const Index column = blockIdx.y * Index{tile} + threadIdx.x;
  float sum = 0;
  for (Index first = 0; first < k; first += tile) {
    const Index across = first + threadIdx.x;
    const Index down = first + threadIdx.y;
    left[threadIdx.y][threadIdx.x] = row < m && across < k ? a[row * k + across] : 0;
    right[threadIdx.y][threadIdx.x] = down < k && column < n ? b[down * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < tile; ++i) sum += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();
  }
  if (row < m && column < n) y[row * n + column] = sum;
}

void launch_matmul(opsweep::Call& call) {
  const opsweep::Tensor y = call.output(0);
  if (y.size() == 0) return;
  const dim3 grid((y.dim(0) + tile - 1) / tile, (y.dim(1) + tile - 1) / tile);
  matmul<<<grid, dim3(tile, tile), 0, call.stream()>>>(call.input(0).data<float>(),
                                                       call.input(1).data<float>(), y.data<float>(),
                                                       y.dim(0), y.dim(1), call.input(0).dim(1));
}

constexpr int head = 64;
constexpr int queries = 32;

// Self-attention with a thread for each query. Keys and values come through shared memory, a tile
// at a time, and the softmax is kept as a running maximum and sum.
__global__ void attention(const float* q, const float* k, const float* v, float* y, Index length,
                          float scale, bool causal) {
  __shared__ float keys[queries * head];
  __shared__ float values[queries * head];
  const Index start = blockIdx.y * length * head;
  const Index query = blockIdx.x * queries + threadIdx.x;
  float own[head];
  float sums[head] = {};
  for (int d = 0; d < head; ++d) own[d] = q[start + query * head + d];
  float peak = -INFINITY;
  float total = 0;
  for (Index first = 0; first < length; first += queries) {
    for (int i = threadIdx.x; i < queries * head; i += queries) {
      keys[i] = k[start + first * head + i];
      values[i] = v[start + first * head + i];
    }
    __syncthreads();
    for (int key = 0; key < queries && !(causal && first + key > query); ++key) {
      float score = 0;
      for (int d = 0; d < head; ++d) score += own[d] * keys[key * head + d];
      score *= scale;
      const float higher = fmaxf(peak, score);
      const float kept = expf(peak - higher);
      const float weight = expf(score - higher);
      for (int d = 0; d < head; ++d) sums[d] = sums[d] * kept + weight * values[key * head + d];
      total = total * kept + weight;
      peak = higher;
    }
    __syncthreads();
  }
  for (int d = 0; d < head; ++d) y[start + query * head + d] = sums[d] / total;
}

void launch_attention(opsweep::Call& call) {
  const opsweep::Tensor y = call.output(0);
  const dim3 grid(y.dim(2) / queries, y.dim(0) * y.dim(1));
  attention<<<grid, queries, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), call.input(2).data<float>(),
      y.data<float>(), y.dim(2), call.attr<float>("scale"), call.attr<int>("causal") != 0);
}

OPSWEEP_KERNEL("block_softmax", "softmax", "f32", launch_softmax);
OPSWEEP_KERNEL("tiled_matmul", "matmul", "f32", launch_matmul);
OPSWEEP_KERNEL("tiled_attention", "attention", "f32", launch_attention)
    .not_empty()
    .dim(0, 3, {head})
    .same_dim(0, 2, 1, 2)
    .multiple_of(0, 2, queries);

}  // namespace
