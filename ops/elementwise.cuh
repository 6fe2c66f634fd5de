// The loop of every unary and binary operator. An operator is a device function on Wide<T>.
#pragma once

#include "indexing.cuh"
#include "numbers.cuh"

namespace ops {

// What one 16-byte load brings.
template <class T>
struct alignas(16) Pack {
  static constexpr int width = 16 / sizeof(T);
  T lane[width];
};

// A unary operator is given its input as both a and b, and reads a alone.
template <class Op>
struct OfFirst {
  template <class T>
  __device__ T operator()(T a, T /*b*/) const {
    return Op()(a);
  }
};

template <class Op, class T>
__device__ T apply(const T& a, const T& b) {
  return static_cast<T>(Op()(widen(a), widen(b)));
}

template <class Op, class T>
__global__ void packed_kernel(const Pack<T>* a, const Pack<T>* b, Pack<T>* y, std::int64_t packs) {
  for (std::int64_t i = first_thread(); i < packs; i += thread_count()) {
    const Pack<T> left = a[i];
    const Pack<T> right = b[i];
    Pack<T> result;
#pragma unroll
    for (int k = 0; k < Pack<T>::width; ++k)
      result.lane[k] = apply<Op>(left.lane[k], right.lane[k]);
    y[i] = result;
  }
}

template <class Op, class T>
__global__ void strided_kernel(const T* a, const T* b, T* y,
                               const __grid_constant__ LoopNest<3> nest, std::int64_t first) {
  for (std::int64_t i = first + first_thread(); i < nest.count; i += thread_count()) {
    const Offsets<3> at = nest.locate(i);
    y[at.of[2]] = apply<Op>(a[at.of[0]], b[at.of[1]]);
  }
}

template <class Op, class T>
void launch_elementwise(const opsweep::Call& call, int inputs) {
  const opsweep::Tensor a = call.input(0);
  const opsweep::Tensor b = call.input(inputs - 1);
  const opsweep::Tensor y = call.output(0);
  LoopNest<3> nest;
  for (int back = 1; back <= y.rank(); ++back) nest.add(y.dim(-back), {a, b, y}, back);

  const auto address = [](const opsweep::Tensor& t) {
    return reinterpret_cast<std::uintptr_t>(t.raw());
  };
  const bool aligned = (address(a) | address(b) | address(y)) % sizeof(Pack<T>) == 0;
  const std::int64_t packs = aligned && nest.is_contiguous() ? nest.count / Pack<T>::width : 0;
  if (packs > 0) {
    packed_kernel<Op><<<blocks_for(packs), block_size, 0, call.stream()>>>(
        static_cast<const Pack<T>*>(a.raw()), static_cast<const Pack<T>*>(b.raw()),
        static_cast<Pack<T>*>(y.raw()), packs);
  }
  const std::int64_t done = packs * Pack<T>::width;
  if (done < nest.count) {
    strided_kernel<Op><<<blocks_for(nest.count - done), block_size, 0, call.stream()>>>(
        a.data<T>(), b.data<T>(), y.data<T>(), nest, done);
  }
}

template <class Op, int inputs, bool with_integers>
void elementwise(opsweep::Call& call) {
  dispatch<with_integers>(call.output(0).dtype(),
                          [&](auto type) { launch_elementwise<Op, decltype(type)>(call, inputs); });
}

}  // namespace ops

#define OPS_ELEMENTWISE(name, Op, inputs, with_integers)                             \
  OPSWEEP_KERNEL(name, name, with_integers ? ops::floats_and_integers : ops::floats, \
                 ops::elementwise<Op, inputs, with_integers>)                        \
      .strided()                                                                     \
      .unaligned()                                                                   \
      .any_stream()                                                                  \
      .in_place(0, 0)

#define OPS_UNARY(name, f) OPS_FUNCTOR(f) OPS_ELEMENTWISE(name, ops::OfFirst<f##_functor>, 1, false)
#define OPS_UNARY_GRADIENT(name, f) \
  OPS_FUNCTOR(f) OPS_ELEMENTWISE(name, f##_functor, 2, false).zero_strides(0)
#define OPS_BINARY(name, f) OPS_FUNCTOR(f) OPS_ELEMENTWISE(name, f##_functor, 2, true).broadcast()
#define OPS_FLOAT_BINARY(name, f) \
  OPS_FUNCTOR(f) OPS_ELEMENTWISE(name, f##_functor, 2, false).broadcast()
