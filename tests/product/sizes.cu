// Kernels whose fault needs a real model's sizes, or one combination of layouts. A kernel named X
// has a fault, and X_ok is its correct control.
#include <opsweep/operator.hpp>

namespace {

using opsweep::Call;
using opsweep::Input;
using opsweep::Tensor;
using Index = std::int64_t;

constexpr int warp = 32;

__device__ float warp_sum(float x) {
  for (int distance = warp / 2; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

unsigned blocks_of_256(Index threads) { return static_cast<unsigned>((threads + 255) / 256); }

// A warp sums each row. The faulty path is given no stride from one row to the next.
__global__ void sum_rows(const float* x, float* y, Index width, Index stride) {
  float sum = 0;
  for (Index i = threadIdx.x; i < width; i += warp) sum += x[blockIdx.x * stride + i];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

// Faulty for the widths from `least` to `most`.
template <Index least, Index most>
void row_sum(Call& call) {
  const Index rows = call.output(0).size();
  const Index width = call.input(0).dim(-1);
  if (rows == 0) return;
  const bool too_narrow = width<least, too_wide = width> most;
  sum_rows<<<rows, warp, 0, call.stream()>>>(call.input(0).data<float>(),
                                             call.output(0).data<float>(), width,
                                             too_narrow || too_wide ? width : 0);
}

OPSWEEP_KERNEL("wide_rows", "sum", "f32", row_sum<2049, INT64_MAX>);
OPSWEEP_KERNEL("wide_rows_ok", "sum", "f32", row_sum<1, 0>);
OPSWEEP_KERNEL("one_width", "sum", "f32", row_sum<5120, 5120>).multiple_of(0, -1, 8);
OPSWEEP_KERNEL("rare_width", "sum", "f32", row_sum<9216, 9216>);

OPSWEEP_OPERATOR("own_sum(x[...,N]) -> y[...]", [](Input x) {
  opsweep::Real sum = 0;
  for (Index i = 0; i < x.size(); ++i) sum += x[i];
  return sum;
});
OPSWEEP_KERNEL("own_wide_rows", "own_sum", "f32", row_sum<8193, INT64_MAX>);

// Eight warps take a long row, and one a short row. The faulty maximum leaves out the sixth warp's.
__global__ void softmax_rows(const float* x, float* y, Index width, unsigned skipped) {
  __shared__ float peaks[8], sums[8];
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float peak = -INFINITY, sum = 0;
  for (Index i = threadIdx.x; i < width; i += blockDim.x) peak = fmaxf(peak, x[i]);
  for (int distance = warp / 2; distance > 0; distance /= 2)
    peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, distance));
  if (threadIdx.x % warp == 0) peaks[threadIdx.x / warp] = peak;
  __syncthreads();
  peak = peaks[0];
  for (unsigned i = 1; i < blockDim.x / warp; ++i)
    peak = i == skipped ? peak : fmaxf(peak, peaks[i]);
  for (Index i = threadIdx.x; i < width; i += blockDim.x) sum += expf(x[i] - peak);
  sum = warp_sum(sum);
  if (threadIdx.x % warp == 0) sums[threadIdx.x / warp] = sum;
  __syncthreads();
  sum = 0;
  for (unsigned i = 0; i < blockDim.x / warp; ++i) sum += sums[i];
  for (Index i = threadIdx.x; i < width; i += blockDim.x) y[i] = expf(x[i] - peak) / sum;
}

template <unsigned skipped>
void softmax(Call& call) {
  const Index width = call.input(0).dim(-1);
  const Index rows = call.input(0).size() / width;
  const int threads = width > 4096 ? 8 * warp : warp;
  softmax_rows<<<rows, threads, 0, call.stream()>>>(call.input(0).data<float>(),
                                                    call.output(0).data<float>(), width, skipped);
}

OPSWEEP_KERNEL("partial_maximum", "softmax", "f32", softmax<5>).not_empty().finite_inputs();
OPSWEEP_KERNEL("partial_maximum_ok", "softmax", "f32", softmax<0>).not_empty().finite_inputs();

// A thread computes each element. The faulty path keeps only the last tile along K.
__global__ void multiply(const float* a, const float* b, float* y, Index m, Index n, Index k,
                         Index first) {
  const Index at = blockIdx.x * Index{256} + threadIdx.x;
  if (at >= m * n) return;
  a += at / n * k;
  b += at % n;
  float sum = 0;
  for (Index i = first; i < k; ++i) sum += a[i] * b[i * n];
  y[at] = sum;
}

template <Index large>
void product(Call& call) {
  const Tensor y = call.output(0);
  const Index k = call.input(0).dim(1);
  if (y.size() == 0) return;
  const bool is_large = y.dim(0) >= large && y.dim(1) >= large && k > 0;
  multiply<<<blocks_of_256(y.size()), 256, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), y.data<float>(), y.dim(0), y.dim(1),
      k, is_large ? (k - 1) / 64 * 64 : 0);
}

OPSWEEP_KERNEL("large_tiles", "matmul", "f32", product<128>);
OPSWEEP_KERNEL("large_tiles_ok", "matmul", "f32", product<INT64_MAX>);

template <bool loops>
__global__ void rectify(const float* x, float* y, Index n) {
  for (Index i = blockIdx.x * Index{256} + threadIdx.x; i < n; i += gridDim.x * Index{256}) {
    y[i] = x[i] < 0 ? 0 : x[i];
    if (!loops) return;
  }
}

template <bool loops>
void capped(Call& call) {
  const Index n = call.output(0).size();
  if (n == 0) return;
  rectify<loops><<<std::min(blocks_of_256(n), 4096U), 256, 0, call.stream()>>>(
      call.input(0).data<float>(), call.output(0).data<float>(), n);
}

OPSWEEP_KERNEL("capped_at_4096", "relu", "f32", capped<false>);
OPSWEEP_KERNEL("capped_at_4096_ok", "relu", "f32", capped<true>);

// Each of up to five axes, with its stride in the input and in the output.
struct Axes {
  Index size[5], from[5], to[5];
  int rank;
};

__global__ void copy_elements(const float* x, float* y, Index n, Axes axes) {
  Index rest = blockIdx.x * Index{256} + threadIdx.x;
  if (rest >= n) return;
  for (int axis = axes.rank - 1; axis >= 0; --axis) {
    x += rest % axes.size[axis] * axes.from[axis];
    y += rest % axes.size[axis] * axes.to[axis];
    rest /= axes.size[axis];
  }
  *y = *x;
}

enum class Flaw { none, dense_after_transposed, zero_is_dense };

template <Flaw flaw>
void copy(Call& call) {
  const Tensor x = call.input(0);
  const Tensor y = call.output(0);
  if (y.size() == 0) return;
  Axes axes{{}, {}, {}, static_cast<int>(y.rank())};
  for (int axis = 0; axis < axes.rank; ++axis) {
    axes.size[axis] = y.dim(axis);
    axes.from[axis] = x.stride(axis);
    axes.to[axis] = y.stride(axis);
  }
  // The path for a transposed matrix takes rows with no gaps in them to have none between them.
  const bool transposed = x.rank() == 2 && x.stride(0) == 1 && x.stride(1) == x.dim(0);
  if (flaw == Flaw::dense_after_transposed && transposed && y.stride(1) == 1) axes.to[0] = y.dim(1);
  // A stride of 0 between rows is taken to mean that none was given.
  if (flaw == Flaw::zero_is_dense && x.rank() == 2 && x.stride(0) == 0) axes.from[0] = x.dim(1);
  copy_elements<<<blocks_of_256(y.size()), 256, 0, call.stream()>>>(
      x.data<float>(), y.data<float>(), y.size(), axes);
}

OPSWEEP_OPERATOR("copy(x) -> y", [](opsweep::Real x) { return x; });
OPSWEEP_KERNEL("transposed_path", "copy", "f32", copy<Flaw::dense_after_transposed>).strided();
OPSWEEP_KERNEL("zero_is_dense", "copy", "f32", copy<Flaw::zero_is_dense>).zero_strides(0);
OPSWEEP_KERNEL("copy_ok", "copy", "f32", copy<Flaw::none>)
    .strided()
    .zero_strides(0)
    .production_shape({3, 5, 1001})
    .production_shape({});

}  // namespace
