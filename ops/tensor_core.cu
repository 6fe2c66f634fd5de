// The 16-bit matrix product on tensor cores, for any sizes: edges are padded with zeros in shared
// memory. Tensor cores take bf16 from compute_80; below that, its tiles are multiplied in float.

#include <mma.h>

#include "gemm.cuh"

namespace {

namespace wmma = nvcuda::wmma;
using ops::Tile;
using std::int64_t;

constexpr int side = 16;  // of the square that one warp multiplies
constexpr int squares = Tile::size / side;
constexpr int warps = squares * squares;
constexpr int pitch = Tile::size + 8;  // spreads a column over the banks, in whole 16 bytes

// A warp's square of sums. a and b point to squares in shared memory.
template <class T>
class Square {
 public:
  __device__ Square() { wmma::fill_fragment(sums_, 0.0F); }

  __device__ void add_product(const T* a, const T* b) {
    wmma::fragment<wmma::matrix_a, side, side, side, T, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, side, side, side, T, wmma::row_major> right;
    wmma::load_matrix_sync(left, a, pitch);
    wmma::load_matrix_sync(right, b, pitch);
    wmma::mma_sync(sums_, left, right, sums_);
  }

  __device__ void store(float* y) const {
    wmma::store_matrix_sync(y, sums_, pitch, wmma::mem_row_major);
  }

 private:
  wmma::fragment<wmma::accumulator, side, side, side, float> sums_;
};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
// A lane holds half of a column.
template <>
class Square<__nv_bfloat16> {
 public:
  __device__ void add_product(const __nv_bfloat16* a, const __nv_bfloat16* b) {
#pragma unroll 1
    for (int k = 0; k < side; ++k) {
      const float right = ops::widen(b[k * pitch + column_]);
      for (int i = 0; i < per_lane; ++i) sums_[i] += ops::widen(a[(row_ + i) * pitch + k]) * right;
    }
  }

  __device__ void store(float* y) const {
    for (int i = 0; i < per_lane; ++i) y[(row_ + i) * pitch + column_] = sums_[i];
  }

 private:
  static constexpr int per_lane = side * side / ops::warp_size;
  unsigned row_ = threadIdx.x / side * per_lane;
  unsigned column_ = threadIdx.x % side;
  float sums_[per_lane] = {};
};
#endif

// Copies a corner of a row-major matrix, with zeros down to a whole number of squares.
template <class T>
__device__ void stage(T (*tile)[pitch], const T* corner, int64_t stride, int rows, int columns) {
  const int j = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.y); i < ((rows + side - 1) & -side); i += warps) {
    tile[i][j] = i < rows && j < columns ? corner[i * stride + j] : T();
  }
}

// A block is warp_size x warps threads.
template <class T>
__global__ void __launch_bounds__(warps* ops::warp_size)
    tensor_core_kernel(const T* a, const T* b, T* y, const ops::GemmShape shape) {
  __shared__ __align__(32) T left[Tile::size][pitch];
  __shared__ __align__(32) T right[Tile::size][pitch];
  __shared__ __align__(32) float results[Tile::size][pitch];
  const int lane = static_cast<int>(threadIdx.x);
  const int warp = static_cast<int>(threadIdx.y);
  const int row = warp / squares * side;
  const int column = warp % squares * side;
#pragma unroll 1
  for (int64_t index = blockIdx.x; index < Tile::count(shape); index += gridDim.x) {
    const Tile tile(shape, index);
    const bool inside = row < tile.rows && column < tile.columns;
    Square<T> square;
#pragma unroll 1
    for (int64_t first = 0; first < shape.k; first += Tile::size) {
      const int depth = static_cast<int>(min(shape.k - first, int64_t{Tile::size}));
      stage(left, a + tile.i * shape.k + first, shape.k, tile.rows, depth);
      stage(right, b + first * shape.n + tile.j, shape.n, depth, tile.columns);
      __syncthreads();
#pragma unroll 1
      for (int k = 0; inside && k < depth; k += side) {
        square.add_product(&left[row][k], &right[k][column]);
      }
      __syncthreads();
    }
    if (inside) square.store(&results[row][column]);
    __syncthreads();
#pragma unroll 1
    for (int i = warp; i < tile.rows && lane < tile.columns; i += warps) {
      y[(tile.i + i) * shape.n + tile.j + lane] = static_cast<T>(results[i][lane]);
    }
    __syncthreads();
  }
}

template <class T>
void matmul(const opsweep::Call& call) {
  const opsweep::Tensor a = call.input(0);
  const opsweep::Tensor b = call.input(1);
  const opsweep::Tensor y = call.output(0);
  const ops::GemmShape shape = ops::shape_of(y, a.dim(1));
  // With so few rows or columns, a square would be nearly all padding.
  if (std::min(shape.m, shape.n) < 4) {
    return ops::thin_gemm<float>(call, shape, ops::MatrixLoader<T>(a, -1),
                                 ops::MatrixLoader<T>(b, -2), ops::MatrixStorer<T>(y));
  }
  tensor_core_kernel<<<ops::blocks_for_tiles(Tile::count(shape)), dim3(ops::warp_size, warps), 0,
                       call.stream()>>>(a.data<T>(), b.data<T>(), y.data<T>(), shape);
}

}  // namespace

OPSWEEP_KERNEL("matmul_tensor_core", "matmul", "f16", matmul<__half>).any_stream();
OPSWEEP_KERNEL("matmul_tensor_core", "matmul", "bf16", matmul<__nv_bfloat16>).any_stream();
