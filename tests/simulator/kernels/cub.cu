// CUB's reduce, scan and radix sort, for a warp, a block and the device.
#include <climits>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "libraries.hpp"
#include "scratch.cuh"

namespace {

constexpr int warps = library_block / 32;
constexpr int per_thread = library_tile / library_block;
using Load = cub::BlockLoad<int, library_block, per_thread, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
using Store = cub::BlockStore<int, library_block, per_thread, cub::BLOCK_STORE_TRANSPOSE>;

template <int width>
__global__ void warp_sums_kernel(const int* in, int* out, int size) {
  using Reduce = cub::WarpReduce<int, width>;
  __shared__ typename Reduce::TempStorage storage[warps];
  const int lane = threadIdx.x % 32;
  const int group = blockIdx.x * warps + threadIdx.x / 32;
  const int valid = min(size - group * width, width);
  if (valid <= 0 || lane >= width) return;
  const int sum =
      Reduce(storage[threadIdx.x / 32]).Sum(lane < valid ? in[group * width + lane] : 0, valid);
  if (lane == 0) out[group] = sum;
}

__global__ void warp_scan_kernel(const int* in, int* out, int size) {
  using Scan = cub::WarpScan<int>;
  __shared__ Scan::TempStorage storage[warps];
  const int i = blockIdx.x * library_block + threadIdx.x;
  int value = i < size ? in[i] : 0;
  Scan(storage[threadIdx.x / 32]).InclusiveSum(value, value);
  if (i < size) out[i] = value;
}

__global__ void block_sums_kernel(const int* in, int* out, int size) {
  using Reduce = cub::BlockReduce<int, library_block, cub::BLOCK_REDUCE_RAKING>;
  __shared__ Reduce::TempStorage storage;
  const int start = blockIdx.x * library_block;
  const int valid = min(size - start, library_block);
  const int sum =
      Reduce(storage).Sum(int(threadIdx.x) < valid ? in[start + threadIdx.x] : 0, valid);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <bool sorts>
__global__ void tile_kernel(const int* in, int* out, int size) {
  using Scan = cub::BlockScan<int, library_block>;
  using Sort = cub::BlockRadixSort<int, library_block, per_thread>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
    Sort::TempStorage sort;
    Store::TempStorage store;
  } storage;
  const int start = blockIdx.x * library_tile;
  const int valid = min(size - start, library_tile);
  int items[per_thread];
  Load(storage.load).Load(in + start, items, valid, sorts ? INT_MAX : 0);
  __syncthreads();
  if constexpr (sorts) {
    Sort(storage.sort).Sort(items);
  } else {
    Scan(storage.scan).InclusiveSum(items, items);
  }
  __syncthreads();
  Store(storage.store).Store(out + start, items, valid);
}

template <class Call>
void with_storage(Call call) {
  size_t bytes = 0;
  call(nullptr, bytes);
  const Scratch<char> storage(bytes);
  call(storage.get(), bytes);
}

}  // namespace

void cub_warp_sums(const int* in, int* out, int size) {
  warp_sums_kernel<32><<<blocks_for(size, library_block), library_block>>>(in, out, size);
}

void cub_odd_warp_sums(const int* in, int* out, int size) {
  warp_sums_kernel<odd_warp><<<blocks_for(size, warps * odd_warp), library_block>>>(in, out, size);
}

void cub_warp_scan(const int* in, int* out, int size) {
  warp_scan_kernel<<<blocks_for(size, library_block), library_block>>>(in, out, size);
}

void cub_block_sums(const int* in, int* out, int size) {
  block_sums_kernel<<<blocks_for(size, library_block), library_block>>>(in, out, size);
}

void cub_block_scan(const int* in, int* out, int size) {
  tile_kernel<false><<<blocks_for(size, library_tile), library_block>>>(in, out, size);
}

void cub_block_sort(const int* in, int* out, int size) {
  tile_kernel<true><<<blocks_for(size, library_tile), library_block>>>(in, out, size);
}

void cub_device_sum(const int* in, int* out, int size) {
  with_storage(
      [=](void* storage, size_t& bytes) { cub::DeviceReduce::Sum(storage, bytes, in, out, size); });
}

void cub_device_scan(const int* in, int* out, int size) {
  with_storage([=](void* storage, size_t& bytes) {
    cub::DeviceScan::InclusiveSum(storage, bytes, in, out, size);
  });
}

void cub_device_sort(const int* in, int* out, int size) {
  with_storage([=](void* storage, size_t& bytes) {
    cub::DeviceRadixSort::SortKeys(storage, bytes, in, out, size);
  });
}
