// Operators that pick or move elements: max pooling, top-k and the transpose.

#include <utility>

#include "indexing.cuh"
#include "numbers.cuh"

namespace {

using ops::Wide;
using std::int64_t;

struct Range {
  int64_t begin, end;
};

// One axis of a pooling.
struct Sliding {
  Sliding(const opsweep::Call& call, const std::string& axis, int64_t inputs, int64_t outputs)
      : size(inputs),
        windows(outputs),
        kernel(call.attr<int64_t>(("kernel_" + axis).c_str())),
        stride(call.attr<int64_t>(("stride_" + axis).c_str())),
        pad(call.attr<int64_t>(("pad_" + axis).c_str())) {}

  __device__ Range inputs_of(int64_t window) const {
    const int64_t start = window * stride - pad;
    return {max(start, int64_t{0}), min(start + kernel, size)};
  }
  __device__ Range windows_over(int64_t input) const {
    const int64_t padded = input + pad;
    return {padded < kernel ? 0 : (padded - kernel) / stride + 1,
            min(padded / stride + 1, windows)};
  }

  int64_t size, windows, kernel, stride, pad;
};

// Writes each window's maximum to y, or else that element's index in x to `winners`.
template <class T>
struct MaxPool {
  __device__ void operator()(int64_t i) const {
    const int64_t line = i / across.windows;
    const int64_t plane = line / down.windows;
    const Range rows = down.inputs_of(line - plane * down.windows);
    const Range columns = across.inputs_of(i - line * across.windows);
    int64_t start = (plane * down.size + rows.begin) * across.size;
    int64_t winner = start + columns.begin;
    Wide<T> best = -INFINITY;
#pragma unroll 1
    for (int64_t h = rows.begin; h < rows.end; ++h, start += across.size) {
#pragma unroll 1
      for (int64_t at = start + columns.begin; at < start + columns.end; ++at) {
        const Wide<T> value = ops::widen(x[at]);
        if (!ops::displaces(value, best)) continue;
        best = value;
        winner = at;
      }
    }
    if (y != nullptr) {
      y[i] = static_cast<T>(best);
    } else {
      winners[i] = winner;
    }
  }

  Sliding down, across;
  const T* x;
  T* y;
  int64_t* winners;
};

// Each input gathers from the windows that it won, so no atomics are needed.
template <class T>
struct MaxPoolGrad {
  __device__ void operator()(int64_t i) const {
    const int64_t line = i / across.size;
    const int64_t plane = line / down.size;
    const Range rows = down.windows_over(line - plane * down.size);
    const Range columns = across.windows_over(i - line * across.size);
    int64_t start = (plane * down.windows + rows.begin) * across.windows;
    Wide<T> sum = 0;
#pragma unroll 1
    for (int64_t p = rows.begin; p < rows.end; ++p, start += across.windows) {
#pragma unroll 1
      for (int64_t at = start + columns.begin; at < start + columns.end; ++at) {
        if (winners[at] == i) sum += ops::widen(dy[at]);
      }
    }
    dx[i] = static_cast<T>(sum);
  }

  Sliding down, across;
  const T* dy;
  const int64_t* winners;
  T* dx;
};

template <class T>
void max_pool2d(const opsweep::Call& call) {
  const opsweep::Tensor x = call.input(0);
  const opsweep::Tensor y = call.output(0);
  const Sliding down(call, "h", x.dim(2), y.dim(2));
  const Sliding across(call, "w", x.dim(3), y.dim(3));
  ops::for_each(call, y.size(), MaxPool<T>{down, across, x.data<T>(), y.data<T>(), nullptr});
}

template <class T>
void max_pool2d_grad(const opsweep::Call& call) {
  const opsweep::Tensor dy = call.input(0);
  const opsweep::Tensor x = call.input(1);
  const Sliding down(call, "h", x.dim(2), dy.dim(2));
  const Sliding across(call, "w", x.dim(3), dy.dim(3));
  auto* winners = ops::scratch<int64_t>(call, dy.size());
  ops::for_each(call, dy.size(), MaxPool<T>{down, across, x.data<T>(), nullptr, winners});
  ops::for_each(call, x.size(),
                MaxPoolGrad<T>{down, across, dy.data<T>(), winners, call.output(0).data<T>()});
}

// Top-k is a merge sort that keeps only the first k of each run. Once runs are that long, every
// round halves what is left, so a small k costs little more than a reduction.
struct alignas(16) Entry {
  int64_t key;    // in the order of the values, with NaN on top
  int64_t place;  // in x
};

// A row of `width` entries in descending runs of length `run`. The last may be shorter.
struct Runs {
  Runs merged(int64_t k) const {
    const int64_t longer = std::min(2 * run, k);
    return {width / (2 * run) * longer + std::min(width % (2 * run), k), longer};
  }

  int64_t width, run;
};

// An entry's new rank is its old one plus the entries of the partner run that go before it.
struct Merge {
  __device__ void operator()(int64_t i) const {
    const int64_t row = i / before.width;
    const int64_t column = i - row * before.width;
    const int64_t run = column / before.run;
    const int64_t partner = (run ^ 1) * before.run;
    const Entry* others = from + row * before.width + partner;
    const Entry own = from[i];
    // Ties go to the earlier run. No key is the lowest integer, so this cannot wrap.
    const int64_t bar = own.key - (run & 1);
    int64_t low = 0;
    int64_t high = min(before.run, before.width - partner);
    while (low < high) {
      const int64_t middle = (low + high) >> 1;
      const bool ahead = others[middle].key > bar;
      low = ahead ? middle + 1 : low;
      high = ahead ? high : middle;
    }
    const int64_t rank = column - run * before.run + low;
    if (rank < after.run) to[row * after.width + (run >> 1) * after.run + rank] = own;
  }

  Runs before, after;
  const Entry* from;
  Entry* to;
};

template <class T>
void topk(const opsweep::Call& call) {
  const int64_t count = call.input(0).size();
  if (count == 0) return;
  const T* x = call.input(0).data<T>();
  const int64_t length = call.input(0).dim(-1);
  const int64_t rows = count / length;
  const auto k = call.attr<int64_t>("k");
  auto* entries = ops::scratch<Entry>(call, count);
  auto* spare = ops::scratch<Entry>(call, count);
  ops::for_each(call, count, [=] __device__(int64_t i) {
    const double value = ops::widen(x[i]);
    const int64_t bits = __double_as_longlong(value);
    entries[i] = {isnan(value) ? INT64_MAX : (bits < 0 ? bits ^ INT64_MAX : bits), i};
  });
  for (Runs runs{length, 1}; runs.width > runs.run; runs = runs.merged(k)) {
    ops::for_each(call, rows * runs.width, Merge{runs, runs.merged(k), entries, spare});
    std::swap(entries, spare);
  }
  T* values = call.output(0).data<T>();
  auto* indices = call.output(1).data<int64_t>();
  ops::for_each(call, rows * k, [=] __device__(int64_t i) {
    values[i] = x[entries[i].place];
    indices[i] = entries[i].place % length;
  });
}

constexpr int tile_size = ops::warp_size;
constexpr int tile_warps = 4;

// A tile is transposed in shared memory, so that both loads and stores run along rows.
template <class T>
__global__ void transpose_kernel(const T* x, T* y, int64_t m, int64_t n, int64_t tiles) {
  __shared__ T tile[tile_size][tile_size + 1];  // the spare column spreads a column over the banks
  const int lane = static_cast<int>(threadIdx.x);
  const int warp = static_cast<int>(threadIdx.y);
  const int64_t across = ops::ceil_div(n, tile_size);
#pragma unroll 1
  for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x) {
    const int64_t top = index / across * tile_size;
    const int64_t left = index % across * tile_size;
    const int rows = static_cast<int>(min(m - top, int64_t{tile_size}));
    const int columns = static_cast<int>(min(n - left, int64_t{tile_size}));
#pragma unroll 1
    for (int i = warp; i < rows && lane < columns; i += tile_warps) {
      tile[i][lane] = x[(top + i) * n + left + lane];
    }
    __syncthreads();
#pragma unroll 1
    for (int j = warp; j < columns && lane < rows; j += tile_warps) {
      y[(left + j) * m + top + lane] = tile[lane][j];
    }
    __syncthreads();
  }
}

template <class T>
void transpose(const opsweep::Call& call) {
  const T* x = call.input(0).data<T>();
  T* y = call.output(0).data<T>();
  const int64_t m = call.input(0).dim(0);
  const int64_t n = call.input(0).dim(1);
  // With so few rows or columns a tile would be nearly empty, and accesses coalesce without one.
  if (std::min(m, n) <= 4) {
    return ops::for_each(call, m * n, [=] __device__(int64_t i) {
      const int64_t column = i / m;
      y[i] = x[(i - column * m) * n + column];
    });
  }
  const int64_t tiles = ops::ceil_div(m, tile_size) * ops::ceil_div(n, tile_size);
  transpose_kernel<<<ops::blocks_for_tiles(tiles), dim3(tile_size, tile_warps), 0, call.stream()>>>(
      x, y, m, n, tiles);
}

}  // namespace

OPS_FLOATS("max_pool2d", max_pool2d);
OPS_FLOATS("max_pool2d_grad", max_pool2d_grad);
OPS_FLOATS("topk", topk);
OPS_FLOATS("transpose", transpose);
