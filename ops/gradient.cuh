// The loop of every binary gradient. A gradient is a device function from (dy, a, b) to Gradients.
#pragma once

#include "indexing.cuh"
#include "numbers.cuh"

namespace ops {

// The lanes that share one sum: about four terms each, up to a warp.
constexpr int lanes_for(std::int64_t terms) {
  int lanes = 1;
  while (lanes < warp_size && terms > 4 * lanes) lanes *= 2;
  return lanes;
}

// Each lane's chain, then the shuffle tree.
constexpr std::int64_t gradient_depth(std::int64_t terms) {
  std::int64_t depth = (terms + lanes_for(terms) - 1) / lanes_for(terms);
  for (int lanes = lanes_for(terms); lanes > 1; lanes /= 2) ++depth;
  return depth;
}

// The nests index dy, a, b, da and db. `kept` goes over the elements of the gradient in hand and
// `summed` over each one's terms. A null gradient is left to another launch. No atomics are used,
// so the result is the same on every run.
template <class Op, class T>
__global__ void gradient_kernel(const T* dy, const T* a, const T* b, T* da, T* db,
                                const __grid_constant__ LoopNest<5> kept,
                                const __grid_constant__ LoopNest<5> summed, int lane_bits) {
  using W = Wide<T>;
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  // Whole warps go round together, since every lane takes part in the shuffles.
  const std::int64_t end = ((kept.count << lane_bits) + warp_size - 1) & -warp_size;
  for (std::int64_t thread = first_thread(); thread < end; thread += thread_count()) {
    const bool active = thread >> lane_bits < kept.count;
    const Offsets<5> element = kept.locate(thread >> lane_bits);
    Gradients<W> sum{};
    for (std::int64_t term = lane; active && term < summed.count; term += lanes) {
      const Offsets<5> at = summed.locate(term, element);
      const Gradients<W> part = Op()(widen(dy[at.of[0]]), widen(a[at.of[1]]), widen(b[at.of[2]]));
      sum.da += part.da;
      sum.db += part.db;
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      sum.da += __shfl_xor_sync(~0U, sum.da, distance);
      sum.db += __shfl_xor_sync(~0U, sum.db, distance);
    }
    if (!active || lane != 0) continue;
    if (da != nullptr) da[element.of[3]] = static_cast<T>(sum.da);
    if (db != nullptr) db[element.of[4]] = static_cast<T>(sum.db);
  }
}

// `shape` is the gradient, or either of the two, that this launch writes.
template <class Op, class T>
void launch_gradient(const opsweep::Call& call, const opsweep::Tensor& shape, T* da, T* db) {
  const opsweep::Tensor dy = call.input(0);
  const std::array<opsweep::Tensor, 5> all{dy, call.input(1), call.input(2), call.output(0),
                                           call.output(1)};
  LoopNest<5> kept;
  LoopNest<5> summed;
  for (int back = 1; back <= dy.rank(); ++back) {
    (size_along(shape, back) == dy.dim(-back) ? kept : summed).add(dy.dim(-back), all, back);
  }
  if (kept.count == 0) return;
  const int lanes = lanes_for(summed.count);
  gradient_kernel<Op><<<blocks_for(kept.count * lanes), block_size, 0, call.stream()>>>(
      dy.data<T>(), all[1].data<T>(), all[2].data<T>(), da, db, kept, summed, __builtin_ctz(lanes));
}

template <class Op>
void gradient(opsweep::Call& call) {
  const opsweep::Tensor da = call.output(0);
  const opsweep::Tensor db = call.output(1);
  const std::int64_t size = call.input(0).size();
  dispatch<false>(da.dtype(), [&](auto type) {
    using T = decltype(type);
    if (da.size() == size && db.size() == size) {
      launch_gradient<Op, T>(call, call.input(0), da.data<T>(), db.data<T>());
    } else {
      launch_gradient<Op, T>(call, da, da.data<T>(), nullptr);
      launch_gradient<Op, T>(call, db, nullptr, db.data<T>());
    }
  });
}

}  // namespace ops

#define OPS_GRADIENT(name, f)                                         \
  OPS_FUNCTOR(f)                                                      \
  OPSWEEP_KERNEL(name, name, ops::floats, ops::gradient<f##_functor>) \
      .strided()                                                      \
      .zero_strides(0)                                                \
      .unaligned()                                                    \
      .any_stream()                                                   \
      .broadcast()                                                    \
      .depth(ops::gradient_depth)
