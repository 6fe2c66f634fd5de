// Cooperative groups: tiles, coalesced groups, asynchronous copies and the grid.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>

#include "libraries.hpp"
#include "scratch.cuh"

namespace cg = cooperative_groups;

namespace {

template <int width>
__global__ void tile_sums_kernel(const int* in, int* out, int size) {
  __shared__ cg::block_tile_memory<128> memory;
  const auto tile = cg::tiled_partition<width>(cg::this_thread_block(memory));
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int sum = cg::reduce(tile, i < size ? in[i] : 0, cg::plus<int>());
  if (tile.thread_rank() == 0 && i < size) out[i / width] = sum;
}

__global__ void keep_odd_kernel(const int* in, int* out, int size, int* count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= size || in[i] % 2 == 0) return;
  const cg::coalesced_group group = cg::coalesced_threads();
  int first = 0;
  if (group.thread_rank() == 0) first = atomicAdd(count, group.size());
  out[group.shfl(first, 0) + group.thread_rank()] = in[i];
}

__global__ void reverse_tiles_kernel(const int* in, int* out, int size) {
  __shared__ __align__(16) int tile[library_tile];
  const cg::thread_block block = cg::this_thread_block();
  const int start = blockIdx.x * library_tile;
  const int valid = min(size - start, library_tile);
  cg::memcpy_async(block, tile, in + start, sizeof(int) * valid);
  cg::wait(block);
  for (int i = threadIdx.x; i < valid; i += blockDim.x) out[start + i] = tile[valid - 1 - i];
}

// The second barrier is reached while slow blocks may still be leaving the first.
__global__ void grid_reverse_kernel(const int* in, int* out, int size, int* between) {
  const cg::grid_group grid = cg::this_grid();
  const int step = grid.size();
  for (int i = grid.thread_rank(); i < size; i += step) out[size - 1 - i] = in[i];
  grid.sync();
  for (int i = grid.thread_rank(); i < size; i += step) between[size - 1 - i] = out[i];
  grid.sync();
  for (int i = grid.thread_rank(); i < size; i += step) out[size - 1 - i] = between[i];
}

}  // namespace

void groups_tile_sums(const int* in, int* out, int size) {
  tile_sums_kernel<8><<<blocks_for(size, 128), 128>>>(in, out, size);
}

void groups_wide_tile_sums(const int* in, int* out, int size) {
  tile_sums_kernel<64><<<blocks_for(size, 128), 128>>>(in, out, size);
}

void groups_keep_odd(const int* in, int* out, int size) {
  const Scratch<int> count(1);
  cudaMemsetAsync(count.get(), 0, sizeof(int));
  keep_odd_kernel<<<blocks_for(size, library_block), library_block>>>(in, out, size, count.get());
}

void groups_reverse_tiles(const int* in, int* out, int size) {
  reverse_tiles_kernel<<<blocks_for(size, library_tile), library_block>>>(in, out, size);
}

void groups_grid_reverse(const int* in, int* out, int size) {
  const Scratch<int> scratch(size);
  int* between = scratch.get();
  void* arguments[] = {&in, &out, &size, &between};
  cudaLaunchCooperativeKernel(grid_reverse_kernel, 4, library_block, arguments);
}
