// Matrix products, and the linear layer with its gradient.

#include "gemm.cuh"
#include "rows.cuh"

namespace {

using ops::Accumulator;
using ops::MatrixLoader;
using ops::MatrixStorer;

// y = a b, summed over the given axis of each.
template <class T, class Result = T>
void product(const opsweep::Call& call, const opsweep::Tensor& a, int a_axis,
             const opsweep::Tensor& b, int b_axis, const opsweep::Tensor& y) {
  ops::gemm<Accumulator<T>>(call, ops::shape_of(y, a.dim(a_axis)), MatrixLoader<T>(a, a_axis),
                            MatrixLoader<T>(b, b_axis), MatrixStorer<Result>(y));
}

template <class T, class Result = T>
void matmul(const opsweep::Call& call) {
  product<T, Result>(call, call.input(0), -1, call.input(1), -2, call.output(0));
}

template <class T>
void linear(const opsweep::Call& call) {
  const opsweep::Tensor x = call.input(0);
  const opsweep::Tensor y = call.output(0);
  ops::gemm<Accumulator<T>>(call, ops::shape_of(y, x.dim(-1)), MatrixLoader<T>(x, -1),
                            MatrixLoader<T>(call.input(1), -1), MatrixStorer<T>(y, call.input(2)));
}

template <class T>
void linear_grad(const opsweep::Call& call) {
  const opsweep::Tensor dy = call.input(0);
  product<T>(call, dy, -1, call.input(2), -2, call.output(0));
  product<T>(call, dy, -2, call.input(1), -2, call.output(1));
  ops::for_each_row(call, ops::Rows({dy, call.output(2)}, 0), [] __device__(const ops::Row& row) {
    ops::row_sum(row, row.line<T>(0), row.line<T>(1));
  });
}

}  // namespace

OPS_FLOATS("matmul", matmul).strided().unaligned();
OPSWEEP_KERNEL("matmul", "matmul", "i8-i32", matmul<std::int8_t, std::int32_t>)
    .any_stream()
    .strided()
    .unaligned();
OPS_FLOATS("batched_matmul", matmul).strided().unaligned();
OPS_FLOATS("linear", linear).strided().unaligned();
OPS_FLOATS("linear_grad", linear_grad).strided().unaligned();
