// Launch sizes, and the way from a flat index to the offsets of strided, broadcast tensors.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <opsweep/call.hpp>

namespace ops {

constexpr int warp_size = 32;
constexpr int block_size = 256;

__host__ __device__ constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  return (a + b - 1) / b;
}

// Enough blocks to fill any GPU; grid-stride loops do the rest.
inline unsigned blocks_for(std::int64_t threads) {
  return static_cast<unsigned>(std::min<std::int64_t>((threads - 1) / block_size + 1, 4096));
}

// The same for a kernel whose blocks take one tile after another.
inline unsigned blocks_for_tiles(std::int64_t tiles) {
  return static_cast<unsigned>(std::min<std::int64_t>(tiles, 1024));
}

// Small problems get no idle warps.
inline unsigned threads_for(std::int64_t threads) {
  return static_cast<unsigned>(
      std::min<std::int64_t>(ceil_div(threads, warp_size) * warp_size, block_size));
}

__device__ inline std::int64_t first_thread() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline std::int64_t thread_count() { return std::int64_t{gridDim.x} * blockDim.x; }

template <class Op>
__global__ void for_each_kernel(const __grid_constant__ Op op, std::int64_t count) {
#pragma unroll 1
  for (std::int64_t i = first_thread(); i < count; i += thread_count()) op(i);
}

// Calls op(i) on the device for each i below `count`.
template <class Op>
void for_each(const opsweep::Call& call, std::int64_t count, const Op& op) {
  if (count == 0) return;
  for_each_kernel<<<blocks_for(count), threads_for(count), 0, call.stream()>>>(op, count);
}

template <class T>
T* scratch(const opsweep::Call& call, std::int64_t count) {
  return count == 0 ? nullptr : static_cast<T*>(call.scratch(count * sizeof(T)));
}

// A tensor's size and stride along an axis counted from the end, as broadcasting sees them.
inline std::int64_t size_along(const opsweep::Tensor& tensor, int back) {
  return back <= tensor.rank() ? tensor.dim(-back) : 1;
}
inline std::int64_t stride_along(const opsweep::Tensor& tensor, int back) {
  return size_along(tensor, back) == 1 ? 0 : tensor.stride(-back);
}

template <int tensors>
struct Offsets {
  std::int64_t of[tensors];
};

// A loop nest, innermost axis first.
template <int tensors>
struct LoopNest {
  static constexpr int max_rank = 8;

  // Adds an outer axis. One that continues the last in every tensor is merged into it, so
  // contiguous tensors of any rank need no division.
  void add(std::int64_t size, const std::array<std::int64_t, tensors>& steps) {
    count *= size;
    if (size == 1) return;
    bool continues = rank > 0;
    for (int t = 0; t < tensors && continues; ++t) {
      continues = steps[t] == strides[rank - 1][t] * sizes[rank - 1];
    }
    if (continues) {
      sizes[rank - 1] *= size;
      return;
    }
    if (rank == max_rank) throw std::invalid_argument("a tensor has more than 8 axes");
    for (int t = 0; t < tensors; ++t) strides[rank][t] = steps[t];
    sizes[rank++] = size;
  }

  void add(std::int64_t size, const std::array<opsweep::Tensor, tensors>& all, int back) {
    std::array<std::int64_t, tensors> steps{};
    for (int t = 0; t < tensors; ++t) steps[t] = stride_along(all[t], back);
    add(size, steps);
  }

  bool is_contiguous() const {
    return rank == 0 || (rank == 1 && std::count(strides[0], strides[0] + tensors, 1) == tensors);
  }

  __device__ Offsets<tensors> locate(std::int64_t index, Offsets<tensors> offsets = {}) const {
#pragma unroll 1
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t outer = axis + 1 < rank ? index / sizes[axis] : 0;
      const std::int64_t at = index - outer * sizes[axis];
      for (int t = 0; t < tensors; ++t) offsets.of[t] += at * strides[axis][t];
      index = outer;
    }
    return offsets;
  }

  std::int64_t count = 1;
  std::int64_t sizes[max_rank] = {};
  std::int64_t strides[max_rank][tensors] = {};
  int rank = 0;
};

}  // namespace ops
