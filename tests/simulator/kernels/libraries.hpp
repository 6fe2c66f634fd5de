// Launchers of correct code that leans on CUDA's libraries, or on the finer points of its memory
// model. Their pointers are device pointers, and their work goes to the default stream.
#pragma once

#include <cstdint>

// Threads in a block, and the items that a block of the block algorithms takes.
inline constexpr int library_block = 96;
inline constexpr int library_tile = 3 * library_block;
// A logical warp that is no power of two takes CUB's path through shared memory.
inline constexpr int odd_warp = 24;

// Reads `size` values. `out` has room for as many.
using Algorithm = void(const int* in, int* out, int size);
// C (m by n, f32) = A (m by k, f16) * B (k by n, f16), all by rows.
using Matmul = void(const uint16_t* a, const uint16_t* b, float* c, int m, int n, int k);

#pragma GCC visibility push(default)
extern "C" {

// A "sums" gives one value for each group of items. A "scan" is inclusive, within its group.
Algorithm cub_warp_sums;
Algorithm cub_warp_scan;
Algorithm cub_odd_warp_sums;
Algorithm cub_block_sums;
Algorithm cub_block_scan;
Algorithm cub_block_sort;
Algorithm cub_device_sum;
Algorithm cub_device_scan;
Algorithm cub_device_sort;

Algorithm thrust_negate;
Algorithm thrust_sum;
Algorithm thrust_scan;
Algorithm thrust_sort;  // by a comparison, which makes it a merge sort

Algorithm groups_tile_sums;       // of 8 items
Algorithm groups_wide_tile_sums;  // of 64 items
Algorithm groups_keep_odd;        // in any order
Algorithm groups_reverse_tiles;   // by memcpy_async
Algorithm groups_grid_reverse;

Algorithm last_block_sum;
Algorithm spin_lock_sum;
Algorithm atomic_ref_scan;

Matmul wmma_matmul;
Matmul pipelined_matmul;  // k and n are multiples of 8
}
#pragma GCC visibility pop
