// Two matrix products on tensor cores. Four warps share a 32 by 32 tile of the result.
#include <mma.h>

#include "libraries.hpp"
#include "scratch.cuh"

namespace {

namespace wmma = nvcuda::wmma;

constexpr int tile = 32;
constexpr int threads = 128;
constexpr int pitch = tile + 8;
constexpr int stages = 3;

struct Matrix {
  const uint16_t* values;
  int rows;
  int columns;
};

__device__ void copy_tile(half (*to)[pitch], Matrix from, int top, int left) {
  for (int i = threadIdx.x; i < tile * tile; i += threads) {
    const int row = top + i / tile;
    const int column = left + i % tile;
    const bool inside = row < from.rows && column < from.columns;
    to[i / tile][i % tile] =
        __ushort_as_half(inside ? from.values[row * from.columns + column] : 0);
  }
}

__global__ void wmma_kernel(Matrix a, Matrix b, float* c) {
  __shared__ __align__(32) half a_tile[tile][pitch];
  __shared__ __align__(32) half b_tile[tile][pitch];
  __shared__ __align__(32) float c_tile[tile][tile];
  const int top = threadIdx.x / 64 * 16;
  const int left = threadIdx.x / 32 % 2 * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a_part;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b_part;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0.0F);
  for (int depth = 0; depth < a.columns; depth += tile) {
    copy_tile(a_tile, a, blockIdx.y * tile, depth);
    copy_tile(b_tile, b, depth, blockIdx.x * tile);
    __syncthreads();
    for (int k = 0; k < tile; k += 16) {
      wmma::load_matrix_sync(a_part, &a_tile[top][k], pitch);
      wmma::load_matrix_sync(b_part, &b_tile[k][left], pitch);
      wmma::mma_sync(sums, a_part, b_part, sums);
    }
    __syncthreads();
  }
  wmma::store_matrix_sync(&c_tile[top][left], sums, tile, wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < tile * tile; i += threads) {
    const int row = blockIdx.y * tile + i / tile;
    const int column = blockIdx.x * tile + i % tile;
    if (row < a.rows && column < b.columns)
      c[row * b.columns + column] = c_tile[i / tile][i % tile];
  }
}

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// Each thread copies 8 elements, or fills their place with zeros.
__device__ void start_tile_copy(half (*to)[pitch], Matrix from, int top, int left) {
  const int row = threadIdx.x / 4;
  const int column = threadIdx.x % 4 * 8;
  const bool inside = top + row < from.rows && left + column < from.columns;
  const uint16_t* source = from.values + (inside ? (top + row) * from.columns + left + column : 0);
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&to[row][column])),
      "l"(source), "r"(inside ? 16 : 0)
      : "memory");
}

__device__ void multiply_parts(float (&sums)[2][4], const half* a_row, const half* b_row) {
  unsigned a[4];
  unsigned b[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(shared_address(a_row))
               : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
               : "r"(shared_address(b_row))
               : "memory");
  for (int side = 0; side < 2; ++side) {
    float(&d)[4] = sums[side];
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * side]), "r"(b[2 * side + 1]));
  }
}

__global__ void pipelined_kernel(Matrix a, Matrix b, float* c) {
  __shared__ __align__(16) half a_tiles[stages][tile][pitch];
  __shared__ __align__(16) half b_tiles[stages][tile][pitch];
  const int lane = threadIdx.x % 32;
  const int top = threadIdx.x / 64 * 16;
  const int left = threadIdx.x / 32 % 2 * 16;
  const auto start_step = [&](int step) {
    if (step * tile < a.columns) {
      start_tile_copy(a_tiles[step % stages], a, blockIdx.y * tile, step * tile);
      start_tile_copy(b_tiles[step % stages], b, step * tile, blockIdx.x * tile);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
  for (int step = 0; step < stages - 1; ++step) start_step(step);
  float sums[2][4] = {};
  for (int step = 0; step * tile < a.columns; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2) : "memory");
    __syncthreads();
    start_step(step + stages - 1);
    for (int k = 0; k < tile; k += 16) {
      multiply_parts(sums, &a_tiles[step % stages][top + lane % 16][k + lane / 16 * 8],
                     &b_tiles[step % stages][k + lane % 16][left + lane / 16 * 8]);
    }
  }
  for (int i = 0; i < 8; ++i) {
    const int row = blockIdx.y * tile + top + lane / 4 + i / 2 % 2 * 8;
    const int column = blockIdx.x * tile + left + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < a.rows && column < b.columns) c[row * b.columns + column] = sums[i / 4][i % 4];
  }
}

dim3 grid_for(int m, int n) { return dim3(blocks_for(n, tile), blocks_for(m, tile)); }

}  // namespace

void wmma_matmul(const uint16_t* a, const uint16_t* b, float* c, int m, int n, int k) {
  wmma_kernel<<<grid_for(m, n), threads>>>({a, m, k}, {b, k, n}, c);
}

void pipelined_matmul(const uint16_t* a, const uint16_t* b, float* c, int m, int n, int k) {
  pipelined_kernel<<<grid_for(m, n), threads>>>({a, m, k}, {b, k, n}, c);
}
