// matmul, batched_matmul and linear through cuBLAS.

#include "../indexing.cuh"
#include "../numbers.cuh"
#include "handle.cuh"

namespace {

using ops::cublas::check;
using ops::cublas::Handle;
using std::int32_t;
using std::int64_t;
using std::int8_t;

// A strided matrix, or a batch of them.
struct Matrix {
  static Matrix of(const opsweep::Tensor& t) {
    return {t.raw(),      ops::size_along(t, 3), t.dim(-2), t.dim(-1), ops::stride_along(t, 3),
            t.stride(-2), t.stride(-1)};
  }

  Matrix transposed() const {
    return {data, batches, columns, rows, batch_stride, column_stride, row_stride};
  }
  int64_t size() const { return batches * rows * columns; }

  // The stride of an axis of one element means nothing, and cuBLAS checks it all the same.
  bool is_column_major() const {
    return (rows <= 1 || row_stride == 1) && (columns <= 1 || column_stride >= rows);
  }
  Matrix as_stored() const { return is_column_major() ? *this : transposed(); }
  int64_t leading_dimension() const {
    const Matrix stored = as_stored();
    return stored.columns <= 1 ? stored.rows : stored.column_stride;
  }
  cublasOperation_t operation() const { return is_column_major() ? CUBLAS_OP_N : CUBLAS_OP_T; }

  // Whether a leading dimension can describe it, with each matrix of a batch clear of the next.
  bool is_expressible() const {
    return size() == 0 ||
           (as_stored().is_column_major() &&
            (batches == 1 || batch_stride >= leading_dimension() * as_stored().columns));
  }

  template <class T>
  __device__ T& at(int64_t batch, int64_t i, int64_t j) const {
    return static_cast<T*>(data)[batch * batch_stride + i * row_stride + j * column_stride];
  }

  void* data;
  int64_t batches, rows, columns, batch_stride, row_stride, column_stride;
};

bool layouts_fit(const opsweep::Call& call) {
  return Matrix::of(call.input(0)).is_expressible() && Matrix::of(call.input(1)).is_expressible() &&
         Matrix::of(call.output(0)).is_expressible();
}

template <class T>
struct Copy {
  __device__ void operator()(int64_t index) const {
    const int64_t line = index / to.columns;
    const int64_t batch = line / to.rows;
    const int64_t i = line - batch * to.rows;
    const int64_t j = index - line * to.columns;
    to.at<T>(batch, i, j) = i < from.rows && j < from.columns ? from.at<T>(batch, i, j) : T();
  }

  Matrix from, to;
};

// Fills `to`, with zeros where `from` does not reach.
template <class T>
void copy(const opsweep::Call& call, const Matrix& from, const Matrix& to) {
  ops::for_each(call, to.size(), Copy<T>{from, to});
}

template <class T>
constexpr cudaDataType data_type = std::is_same_v<T, __half>          ? CUDA_R_16F
                                   : std::is_same_v<T, __nv_bfloat16> ? CUDA_R_16BF
                                   : std::is_same_v<T, float>         ? CUDA_R_32F
                                   : std::is_same_v<T, double>        ? CUDA_R_64F
                                   : std::is_same_v<T, int8_t>        ? CUDA_R_8I
                                                                      : CUDA_R_32I;

// y = a b + beta y, with no size 0. cuBLAS writes by columns, so a row-major y is computed as its
// transpose, b' a'.
template <class T, class Result>
void multiply(const Handle& handle, cublasComputeType_t compute, const Matrix& a, const Matrix& b,
              ops::Wide<Result> beta, const Matrix& y) {
  const Matrix left = y.is_column_major() ? a : b.transposed();
  const Matrix right = y.is_column_major() ? b : a.transposed();
  const ops::Wide<Result> alpha = 1;
  if (y.batches == 1) {
    check(
        cublasGemmEx_64(handle.get(), left.operation(), right.operation(), left.rows, right.columns,
                        left.columns, &alpha, left.data, data_type<T>, left.leading_dimension(),
                        right.data, data_type<T>, right.leading_dimension(), &beta, y.data,
                        data_type<Result>, y.leading_dimension(), compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
    return;
  }
  check(cublasGemmStridedBatchedEx_64(handle.get(), left.operation(), right.operation(), left.rows,
                                      right.columns, left.columns, &alpha, left.data, data_type<T>,
                                      left.leading_dimension(), left.batch_stride, right.data,
                                      data_type<T>, right.leading_dimension(), right.batch_stride,
                                      &beta, y.data, data_type<Result>, y.leading_dimension(),
                                      y.batch_stride, y.batches, compute, CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
}

// A linear layer's bias goes into y first, so that it joins the sum before the one rounding.
template <bool is_linear, bool in_tf32>
void product(const opsweep::Call& call) {
  const Handle handle(call);
  const Matrix a = Matrix::of(call.input(0));
  const Matrix b = is_linear ? Matrix::of(call.input(1)).transposed() : Matrix::of(call.input(1));
  const Matrix y = Matrix::of(call.output(0));
  ops::dispatch<false>(call.output(0).dtype(), [&](auto type) {
    using T = decltype(type);
    if (is_linear) {
      const opsweep::Tensor bias = call.input(2);
      copy<T>(call, {bias.raw(), 1, y.rows, y.columns, 0, 0, bias.stride(0)}, y);
    } else if (a.columns == 0) {
      copy<T>(call, {}, y);
    }
    if (y.size() == 0 || a.columns == 0) return;
    const cublasComputeType_t compute = std::is_same_v<T, double> ? CUBLAS_COMPUTE_64F
                                        : in_tf32                 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                  : CUBLAS_COMPUTE_32F;
    multiply<T, T>(handle, compute, a, b, is_linear ? 1 : 0, y);
  });
}

// Row-major scratch that holds `like`, with both sizes rounded up to a multiple of 4.
template <class T>
Matrix padded(const opsweep::Call& call, const Matrix& like) {
  const int64_t rows = ops::ceil_div(like.rows, 4) * 4;
  const int64_t columns = ops::ceil_div(like.columns, 4) * 4;
  return {ops::scratch<T>(call, rows * columns), 1, rows, columns, 0, columns, 1};
}

// cuBLAS takes int8 only at addresses and leading dimensions that are multiples of 4. Its tensor
// core kernels, which are all that some GPUs have, also want that of the sizes, and want both
// operands to run along k.
void matmul_i8(const opsweep::Call& call) {
  const Handle handle(call);
  const Matrix a = Matrix::of(call.input(0));
  const Matrix b_transposed = Matrix::of(call.input(1)).transposed();
  const Matrix y = Matrix::of(call.output(0));
  if (y.size() == 0 || a.columns == 0) return copy<int32_t>(call, {}, y);
  const Matrix left = padded<int8_t>(call, a);
  const Matrix right = padded<int8_t>(call, b_transposed);
  const Matrix result = padded<int32_t>(call, y);
  copy<int8_t>(call, a, left);
  copy<int8_t>(call, b_transposed, right);
  multiply<int8_t, int32_t>(handle, CUBLAS_COMPUTE_32I, left, right.transposed(), 0, result);
  copy<int32_t>(call, result, y);
}

}  // namespace

#define OPS_CUBLAS(op, is_linear)                                           \
  OPSWEEP_KERNEL("cublas_" op, op, ops::floats, product<is_linear, false>)  \
      .any_stream()                                                         \
      .strided()                                                            \
      .accepts(layouts_fit);                                                \
  OPSWEEP_KERNEL("cublas_" op "_tf32", op, "f32", product<is_linear, true>) \
      .any_stream()                                                         \
      .strided()                                                            \
      .accepts(layouts_fit)                                                 \
      .multiplies_in("tf32")

OPS_CUBLAS("matmul", false);
OPS_CUBLAS("batched_matmul", false);
OPS_CUBLAS("linear", true);
OPSWEEP_KERNEL("cublas_matmul", "matmul", "i8-i32", matmul_i8).any_stream().strided().unaligned();
