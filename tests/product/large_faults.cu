// Kernels that are right until a tensor has 2^31 or 2^32 elements or bytes. One whose name starts
// with ok_ is the correct control of those around it.

#include <algorithm>
#include <cstdint>

#include <opsweep/kernel.hpp>

namespace {

using opsweep::Call;
using std::int64_t;

constexpr int threads = 256;

unsigned blocks_for(int64_t count) { return (count + threads - 1) / threads; }
__device__ int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class Offset, class T>
__device__ T& at_byte(T* data, int64_t i) {
  return *(T*)((char*)data + static_cast<Offset>(i * sizeof(T)));
}

// A thread for each element.
template <class Load, class Store, class Count>
__global__ void relu_each(const float* x, float* y, Count count) {
  const int64_t i = thread_number();
  if (i >= count) return;
  const float value = x[static_cast<Load>(i)];       // loads one
  y[static_cast<Store>(i)] = value > 0 ? value : 0;  // stores one
}

template <class Load, class Store, class Count = int64_t, class GridCount = int64_t,
          unsigned most_blocks = INT32_MAX>
void each(Call& call) {
  const int64_t count = call.output(0).size();
  const unsigned blocks = std::min(blocks_for(static_cast<GridCount>(count)), most_blocks);
  relu_each<Load, Store, Count><<<blocks, threads, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), count);
}

// The usual cure for a kernel that counts in int.
void in_chunks(Call& call) {
  constexpr int64_t chunk = 1 << 30;
  const int64_t count = call.output(0).size();
  for (int64_t first = 0; first < count; first += chunk) {
    const int64_t part = std::min(chunk, count - first);
    relu_each<int, int, int><<<blocks_for(part), threads, 0, call.stream()>>>(
        call.input(0).data<float>() + first, call.output(0).data<float>() + first, part);
  }
}

// The last few elements have a launch of their own, which is right whatever the first one does.
template <class Index>
void with_tail(Call& call) {
  const float* x = call.input(0).data<float>();
  float* y = call.output(0).data<float>();
  const int64_t body = call.output(0).size() - 3;
  relu_each<Index, Index><<<blocks_for(body), threads, 0, call.stream()>>>(x, y, body);
  relu_each<int, int><<<1, 32, 0, call.stream()>>>(x + body, y + body, 3);
}

template <class Offset>
__global__ void relu_by_bytes(const float* x, float* y, int64_t count) {
  const int64_t i = thread_number();
  if (i < count) at_byte<Offset>(y, i) = fmaxf(at_byte<Offset>(x, i), 0);
}

template <class Offset>
void by_bytes(Call& call) {
  const int64_t count = call.output(0).size();
  relu_by_bytes<Offset><<<blocks_for(count), threads, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), count);
}

// The grid is larger than it need be, and its blocks go from the end of the tensor to the start.
template <class Index>
__global__ void relu_on_plane(const float* x, float* y, int64_t count) {
  const Index block = Index(gridDim.y - 1 - blockIdx.y) * gridDim.x + blockIdx.x;
  const Index i = block * blockDim.x + threadIdx.x;
  if (i < count) y[i] = fmaxf(x[i], 0);
}

template <class Index>
void on_plane(Call& call) {
  const int64_t count = call.output(0).size();
  relu_on_plane<Index><<<dim3(1000, blocks_for(count) / 1000 + 2), threads, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), count);
}

// The block that writes the end of the tensor is nowhere near the end of the grid.
__global__ void relu_shuffled(const float* x, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * 1000003 % gridDim.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = fmaxf(x[i], 0);
}

void shuffled(Call& call) {
  const int64_t count = call.output(0).size();
  relu_shuffled<<<blocks_for(count), threads, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), count);
}

template <class Index>
__global__ void relu_in_loop(const float* x, float* y, int64_t count) {
  for (Index i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    y[i] = fmaxf(x[i], 0);  // loops over all
}

template <class Index, unsigned blocks, class Count = int64_t>
void in_loop(Call& call) {
  relu_in_loop<Index><<<blocks, threads, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(),
      static_cast<Count>(call.output(0).size()));
}

// The result goes through scratch memory, and is copied out.
template <class Bytes>
void through_scratch(Call& call) {
  const int64_t count = call.output(0).size();
  auto* scratch = static_cast<float*>(call.scratch(count * sizeof(float)));
  cudaMemcpyAsync(scratch, call.input(0).raw(), count * sizeof(float), cudaMemcpyDefault,
                  call.stream());
  relu_each<int64_t, int64_t>
      <<<blocks_for(count), threads, 0, call.stream()>>>(scratch, scratch, count);
  cudaMemcpyAsync(call.output(0).raw(), scratch, static_cast<Bytes>(count * sizeof(float)),
                  cudaMemcpyDefault, call.stream());
}

__global__ void copy_positives(const float* x, float* y, int64_t count) {
  const int64_t i = thread_number();
  if (i < count && x[i] > 0) atomicAdd(&y[i], x[i]);
}

__global__ void clear_negatives(float* y, int64_t count) {
  const int64_t i = thread_number();
  if (i < count && y[i] < 0) y[i] = 0;
}

// Where a block is skipped, y holds the zeros of the memset, which are not the kernel's result.
void over_zeros(Call& call) {
  const int64_t count = call.output(0).size();
  float* y = call.output(0).data<float>();
  cudaMemsetAsync(y, 0, count * sizeof(float), call.stream());
  copy_positives<<<blocks_for(count), threads, 0, call.stream()>>>(call.input(0).data<float>(), y,
                                                                   count);
}

// Likewise, y holds the input there.
void over_copy(Call& call) {
  const int64_t count = call.output(0).size();
  float* y = call.output(0).data<float>();
  cudaMemcpyAsync(y, call.input(0).raw(), count * sizeof(float), cudaMemcpyDefault, call.stream());
  clear_negatives<<<blocks_for(count), threads, 0, call.stream()>>>(y, count);
}

__device__ float warp_sum(float value) {
  for (int distance = 16; distance != 0; distance /= 2)
    value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// RMS norm in two launches: a warp for each row, and then a thread for each element.
template <class Index>
__global__ void find_scales(const float* x, float* scales, int width, float eps) {
  x += Index(blockIdx.x) * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += 32) squares += x[i] * x[i];
  squares = warp_sum(squares);
  if (threadIdx.x == 0) scales[blockIdx.x] = 1 / sqrtf(squares / width + eps);
}

__global__ void apply_scales(const float* x, const float* scales, const float* weight, float* y,
                             int64_t count, int width) {
  const int64_t i = thread_number();
  if (i < count) y[i] = x[i] * scales[i / width] * weight[i % width];
}

template <class Index, bool on_host = false>
void norm_in_two(Call& call) {
  const auto y = call.output(0);
  const float* x = call.input(0).data<float>();
  const int64_t rows = y.size() / y.dim(-1);
  auto* scales = static_cast<float*>(call.scratch(rows * sizeof(float)));
  find_scales<Index><<<rows, 32, 0, call.stream()>>>(x, scales, y.dim(-1), call.attr<float>("eps"));
  if (float middle = 0; on_host) {
    cudaMemcpyAsync(&middle, scales + rows / 3, sizeof middle, cudaMemcpyDefault, call.stream());
    cudaStreamSynchronize(call.stream());
  }
  apply_scales<<<blocks_for(y.size()), threads, 0, call.stream()>>>(
      x, scales, call.input(1).data<float>(), y.data<float>(), y.size(), y.dim(-1));
}

// Its gradient, where dweight is a sum down all the rows.
__global__ void input_gradient(const float* dy, const float* x, const float* weight,
                               const float* scales, float* dx, int width) {
  const int64_t row = int64_t{blockIdx.x} * width;
  const float scale = scales[blockIdx.x];
  float dot = 0;
  for (int i = threadIdx.x; i < width; i += 32) dot += dy[row + i] * weight[i] * x[row + i];
  dot = warp_sum(dot) * scale * scale / width;
  for (int i = threadIdx.x; i < width; i += 32)
    dx[row + i] = scale * (dy[row + i] * weight[i] - x[row + i] * dot);
}

template <class Index>
__global__ void weight_gradient(const float* dy, const float* x, const float* scales,
                                float* dweight, int64_t rows, int width) {
  for (int i = threadIdx.x; i < width; i += 32) {
    float sum = 0;
    for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
      const auto at = static_cast<Index>(row * width + i);
      sum += dy[at] * x[at] * scales[row];
    }
    atomicAdd(&dweight[i], sum);
  }
}

template <class Index>
void norm_gradient(Call& call) {
  const float* dy = call.input(0).data<float>();
  const float* x = call.input(1).data<float>();
  float* dweight = call.output(1).data<float>();
  const int width = call.input(1).dim(-1);
  const int64_t rows = call.input(1).size() / width;
  auto* scales = static_cast<float*>(call.scratch(rows * sizeof(float)));
  find_scales<int64_t><<<rows, 32, 0, call.stream()>>>(x, scales, width, call.attr<float>("eps"));
  input_gradient<<<rows, 32, 0, call.stream()>>>(dy, x, call.input(2).data<float>(), scales,
                                                 call.output(0).data<float>(), width);
  cudaMemsetAsync(dweight, 0, width * sizeof(float), call.stream());
  weight_gradient<Index><<<4096, 32, 0, call.stream()>>>(dy, x, scales, dweight, rows, width);
}

// Tiles of 16 by 16, with the rows of the product along the grid's x.
template <class Index>
__global__ void tiled_product(const float* a, const float* b, float* y, int64_t m, int n, int k) {
  __shared__ float left[16][16], right[16][16];
  const Index row = Index(blockIdx.x) * 16 + threadIdx.y;
  const int column = blockIdx.y * 16 + threadIdx.x;
  float sum = 0;
  for (int first = 0; first < k; first += 16) {
    const int across = first + threadIdx.x, down = first + threadIdx.y;
    left[threadIdx.y][threadIdx.x] = row < m && across < k ? a[row * k + across] : 0;
    right[threadIdx.y][threadIdx.x] = column < n && down < k ? b[down * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();
  }
  if (row < m && column < n) y[row * n + column] = sum;
}

template <class Index>
void product(Call& call) {
  const auto y = call.output(0);
  tiled_product<Index>
      <<<dim3((y.dim(0) + 15) / 16, (y.dim(1) + 15) / 16), dim3(16, 16), 0, call.stream()>>>(
          call.input(0).data<float>(), call.input(1).data<float>(), y.data<float>(), y.dim(0),
          y.dim(1), call.input(0).dim(1));
}

// A warp for each query, with a softmax that needs no maximum for the dense family's values. The
// cases must have fewer than 2^31 queries.
template <class Index>
__global__ void attend(const float* q, const float* k, const float* v, float* y, int queries,
                       int keys, int depth, float scale, bool causal) {
  const Index own = Index(blockIdx.x) * depth;
  const Index head = Index(blockIdx.x / queries) * keys * depth;
  const int seen = causal ? min(int(blockIdx.x % queries) + 1, keys) : keys;
  for (int d = threadIdx.x; d < depth; d += 32) {
    double sum = 0, weights = 0;
    for (int key = 0; key < seen; ++key) {
      double score = 0;
      for (int i = 0; i < depth; ++i) score += double{q[own + i]} * k[head + key * depth + i];
      const double weight = exp(score * scale);
      sum += weight * v[head + key * depth + d];
      weights += weight;
    }
    y[own + d] = sum / weights;
  }
}

template <class Index>
void attention(Call& call) {
  const auto q = call.input(0);
  attend<Index><<<q.size() / q.dim(3), 32, 0, call.stream()>>>(
      q.data<float>(), call.input(1).data<float>(), call.input(2).data<float>(),
      call.output(0).data<float>(), q.dim(2), call.input(1).dim(2), q.dim(3),
      call.attr<float>("scale"), call.attr<int>("causal") != 0);
}

}  // namespace

OPSWEEP_KERNEL("ok_each", "relu", "f32", each<int64_t, int64_t>);
OPSWEEP_KERNEL("signed_load", "relu", "f32", each<int, int64_t>);
OPSWEEP_KERNEL("signed_store", "relu", "f32", each<int64_t, int>);
OPSWEEP_KERNEL("unsigned_load", "relu", "f32", each<unsigned, int64_t>);
OPSWEEP_KERNEL("unsigned_store", "relu", "f32", each<int64_t, unsigned>);
OPSWEEP_KERNEL("unsigned_both", "relu", "f32", each<unsigned, unsigned>);
OPSWEEP_KERNEL("narrow_parameter", "relu", "f32", each<int64_t, int64_t, int>);
OPSWEEP_KERNEL("narrow_grid", "relu", "f32", each<int64_t, int64_t, int64_t, unsigned>);
OPSWEEP_KERNEL("capped_without_loop", "relu", "f32",
               each<int64_t, int64_t, int64_t, int64_t, 1 << 20>);
OPSWEEP_KERNEL("ok_chunks", "relu", "f32", in_chunks);
OPSWEEP_KERNEL("ok_tail", "relu", "f32", with_tail<int64_t>);
OPSWEEP_KERNEL("unsigned_before_tail", "relu", "f32", with_tail<unsigned>);
OPSWEEP_KERNEL("ok_bytes", "relu", "f32", by_bytes<int64_t>);
OPSWEEP_KERNEL("signed_bytes", "relu", "f32", by_bytes<int>);
OPSWEEP_KERNEL("unsigned_bytes", "relu", "f32", by_bytes<unsigned>);
OPSWEEP_KERNEL("ok_plane", "relu", "f32", on_plane<int64_t>);
OPSWEEP_KERNEL("unsigned_plane", "relu", "f32", on_plane<unsigned>);
OPSWEEP_KERNEL("ok_loop", "relu", "f32", in_loop<int64_t, 432>);
OPSWEEP_KERNEL("ok_wide_loop", "relu", "f32", in_loop<int64_t, 65535>);
OPSWEEP_KERNEL("signed_loop", "relu", "f32", in_loop<int, 4096>);
OPSWEEP_KERNEL("unsigned_loop", "relu", "f32", in_loop<unsigned, 4096>);
OPSWEEP_KERNEL("unsigned_wide_loop", "relu", "f32", in_loop<unsigned, 65535>);
OPSWEEP_KERNEL("narrow_loop", "relu", "f32", in_loop<int64_t, 1024, int>);
OPSWEEP_KERNEL("ok_scratch", "relu", "f32", through_scratch<size_t>);
OPSWEEP_KERNEL("narrow_copy", "relu", "f32", through_scratch<unsigned>);
OPSWEEP_KERNEL("ok_over_copy", "relu", "f32", over_copy);
OPSWEEP_KERNEL("ok_two_launches", "rms_norm", "f32", norm_in_two<int64_t>);
OPSWEEP_KERNEL("unsigned_first_launch", "rms_norm", "f32", norm_in_two<unsigned>);
OPSWEEP_KERNEL("ok_gradient", "rms_norm_grad", "f32", norm_gradient<int64_t>);
OPSWEEP_KERNEL("signed_dweight", "rms_norm_grad", "f32", norm_gradient<int>);
OPSWEEP_KERNEL("unsigned_dweight", "rms_norm_grad", "f32", norm_gradient<unsigned>);
OPSWEEP_KERNEL("ok_product", "matmul", "f32", product<int64_t>);
OPSWEEP_KERNEL("unsigned_product", "matmul", "f32", product<unsigned>);
OPSWEEP_KERNEL("ok_attention", "attention", "f32", attention<int64_t>);
OPSWEEP_KERNEL("unsigned_attention", "attention", "f32", attention<unsigned>);

// These are correct, but chosen blocks cannot show it.
OPSWEEP_KERNEL("unknown_atomics", "relu", "f32", over_zeros);
OPSWEEP_KERNEL("unknown_order", "relu", "f32", shuffled);
OPSWEEP_KERNEL("unknown_on_host", "rms_norm", "f32", norm_in_two<int64_t, true>);
