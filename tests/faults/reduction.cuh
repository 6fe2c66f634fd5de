// add_grad under broadcasting, as two plain reductions of dy, for kernels that cooperate on a sum.
#pragma once

#include "common.cuh"

namespace faults {

constexpr int warp = 32;
constexpr unsigned all_lanes = 0xffffffff;

// Some of dy's axes, from the last.
struct Nest {
  int rank = 0;
  int count = 1;
  int size[8] = {}, stride[8] = {};

  void add(std::int64_t extent, std::int64_t step) {
    if (extent == 1) return;
    size[rank] = static_cast<int>(extent);
    stride[rank] = static_cast<int>(step);
    count *= size[rank++];
  }

  __device__ int offset(int index) const {
    int at = 0;
    for (int axis = 0; axis < rank; index /= size[axis++]) at += index % size[axis] * stride[axis];
    return at;
  }
};

// out[element] is the sum of that element's terms.
struct Sums {
  const float* dy;
  float* out;
  Nest elements, terms;

  __device__ float term(int element, int index) const {
    return dy[elements.offset(element) + terms.offset(index)];
  }

  // Of every `step`-th term, from `first`.
  __device__ float partial(int element, int first, int step) const {
    float sum = 0;
    for (int index = first; index < terms.count; index += step) sum += term(element, index);
    return sum;
  }
};

#define SUMS const __grid_constant__ Sums

__device__ inline float warp_sum(float value) {
  for (int distance = warp / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(all_lanes, value, distance);
  }
  return value;
}

// `reduce` gets only real sums, of two terms or more.
template <void (*reduce)(const Sums&, opsweep::Call&)>
void add_grad(opsweep::Call& call) {
  const opsweep::Tensor dy = call.input(0);
  for (int i = 0; i < 2; ++i) {
    const opsweep::Tensor out = call.output(i);
    const std::size_t bytes = out.size() * sizeof(float);
    Sums sums{dy.data<float>(), out.data<float>(), {}, {}};
    for (int back = 1; back <= dy.rank(); ++back) {
      const bool kept = back <= out.rank() && out.dim(-back) == dy.dim(-back);
      (kept ? sums.elements : sums.terms).add(dy.dim(-back), dy.stride(-back));
    }
    if (dy.size() == 0) {
      cudaMemsetAsync(sums.out, 0, bytes, call.stream());
    } else if (sums.terms.count == 1) {
      cudaMemcpyAsync(sums.out, sums.dy, bytes, cudaMemcpyDeviceToDevice, call.stream());
    } else {
      reduce(sums, call);
    }
  }
}

template <void (*kernel)(Sums), int threads>
void launch_blocks(const Sums& sums, opsweep::Call& call) {
  kernel<<<sums.elements.count, threads, 0, call.stream()>>>(sums);
}

// One block for each element.
template <void (*kernel)(Sums), int threads>
constexpr auto by_blocks = add_grad<launch_blocks<kernel, threads>>;

template <class T>
T* zeroed_scratch(opsweep::Call& call, int count) {
  void* memory = call.scratch(count * sizeof(T));
  cudaMemsetAsync(memory, 0, count * sizeof(T), call.stream());
  return static_cast<T*>(memory);
}

}  // namespace faults

#define SUM_KERNEL(name, ...) OPSWEEP_KERNEL(name, "add_grad", "f32", __VA_ARGS__).broadcast()
