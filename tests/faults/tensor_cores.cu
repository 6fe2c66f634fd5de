// An f16 matrix product by mma.sync, with a warp for each 16 x 8 tile of the result.

#include "rows.cuh"

namespace faults {
namespace {

struct Factor {
  const __half* values;
  int lines, length, line_step, step;

  // Elements `at` and `at + 1` of a row of A or a column of B, with zeros past its edges.
  __device__ unsigned pair(int line, int at) const {
    const auto bits = [&](int k) -> unsigned {
      return line < lines && k < length ? __half_as_ushort(values[line * line_step + k * step]) : 0;
    };
    return bits(at) | bits(at + 1) << 16;
  }
};

// With `narrows`, the running sums are rounded to f16 after each step.
template <bool narrows>
__global__ void mma_kernel(Factor a, Factor b, __half* y) {
  const int group = static_cast<int>(threadIdx.x / 4);
  const int member = static_cast<int>(threadIdx.x % 4 * 2);
  const int across = (b.lines + 7) / 8;
  const int row = static_cast<int>(blockIdx.x) / across * 16 + group;
  const int column = static_cast<int>(blockIdx.x) % across * 8;
  float sums[4] = {};
#pragma unroll 1
  for (int k = member; k - member < a.length; k += 16) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.pair(row, k)), "r"(a.pair(row + 8, k)), "r"(a.pair(row, k + 8)),
          "r"(a.pair(row + 8, k + 8)), "r"(b.pair(column + group, k)),
          "r"(b.pair(column + group, k + 8)));
    for (float& sum : sums) sum = narrows ? rounded_to<__half>(sum) : sum;
  }
  for (int i = 0; i < 4; ++i) {
    const int at_row = row + i / 2 * 8;
    const int at_column = column + member + i % 2;
    if (at_row < a.lines && at_column < b.lines) y[at_row * b.lines + at_column] = sums[i];
  }
}

template <bool narrows>
void by_mma(opsweep::Call& call) {
  const int m = dim_of(call.input(0), 0);
  const int k = dim_of(call.input(0), 1);
  const int n = dim_of(call.input(1), 1);
  if (m == 0 || n == 0) return;
  mma_kernel<narrows><<<(m + 15) / 16 * ((n + 7) / 8), 32, 0, call.stream()>>>(
      {call.input(0).data<__half>(), m, k, k, 1}, {call.input(1).data<__half>(), n, k, 1, n},
      call.output(0).data<__half>());
}

std::int64_t mma_steps(std::int64_t terms) { return (terms + 15) / 16; }

}  // namespace

OPSWEEP_KERNEL("narrows_mma_steps", "matmul", "f16", by_mma<true>).depth(mma_steps);
OPSWEEP_KERNEL("narrows_mma_steps_ok", "matmul", "f16", by_mma<false>).depth(mma_steps);

}  // namespace faults
