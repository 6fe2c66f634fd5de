// Correct library code gives the host's results and raises no finding, whatever the schedule.
#include "tests/simulator/kernels/libraries.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/simulator.hpp"
#include "tests/support/catch.hpp"

namespace libraries_test {
namespace {

using Values = std::vector<int>;

// Schedule 0, and each of the four other kinds with each value for uninitialised memory.
void for_each_schedule(const std::function<void(const Case&)>& test) {
  for (uint64_t schedule = 0; schedule <= 12; ++schedule) {
    CAPTURE(schedule);
    test(Case({.schedule = schedule, .garbage = int(schedule % 3)}));
  }
}

template <class T>
std::vector<T> result_in(const Case& run, const Buffer<T>& buffer) {
  const cudaError_t error = RUNTIME(cudaDeviceSynchronize)();
  INFO(run.faults());
  REQUIRE(run.faults().empty());
  REQUIRE(error == cudaSuccess);
  return buffer.read();
}

// What an algorithm makes of one group of items.
using Reference = Values (*)(Values);

Values sum(Values items) { return {std::accumulate(items.begin(), items.end(), 0)}; }
Values scan(Values items) {
  std::partial_sum(items.begin(), items.end(), items.begin());
  return items;
}
Values sorted(Values items) {
  std::sort(items.begin(), items.end());
  return items;
}
Values reversed(Values items) { return {items.rbegin(), items.rend()}; }
Values negated(Values items) {
  for (int& item : items) item = -item;
  return items;
}
Values sorted_odd(Values items) {
  std::erase_if(items, [](int item) { return item % 2 == 0; });
  return sorted(items);
}

constexpr int all_items = INT32_MAX / 2;

void check_algorithm(Algorithm* algorithm, Reference reference, int group, const Values& sizes) {
  for (const int size : sizes) {
    CAPTURE(size);
    std::mt19937 random(size);
    Values input(size);
    for (int& item : input) item = int(random() % 80001) - 40000;
    Values expected;
    for (int start = 0; start < size; start += group) {
      const Values part =
          reference({input.begin() + start, input.begin() + std::min(start + group, size)});
      expected.insert(expected.end(), part.begin(), part.end());
    }
    for_each_schedule([&](const Case& run) {
      const Buffer<int> in(input);
      const Buffer<int> out(expected.size());
      algorithm(in.data(), out.data(), size);
      const Values got = result_in(run, out);
      // Not printed, because there are thousands.
      const bool matches = (reference == sorted_odd ? sorted(got) : got) == expected;
      CHECK(matches);
    });
  }
}

#define CHECK_ALGORITHM(build, name, ...) \
  SECTION(#name) check_algorithm(LAUNCHER(build, name), __VA_ARGS__)

// Each gives a partial tile, alone and after several full ones.
const Values block_sizes{5, 1001};
const Values device_sizes{77, 20011};

void check_matmul(Matmul* matmul, int m, int n, int k) {
  std::mt19937 random(3);
  // Multiples of 1/8 below 2, so that no sum rounds.
  const auto matrix = [&](int size) {
    std::vector<uint16_t> values(size);
    for (uint16_t& value : values) value = 0x3c00 | (random() & 0x8380);
    return values;
  };
  const auto a = matrix(m * k);
  const auto b = matrix(k * n);
  std::vector<float> expected(size_t(m) * n);
  for (int cell = 0; cell < m * n; ++cell) {
    for (int i = 0; i < k; ++i)
      expected[cell] +=
          float(f16.value_of(a[cell / n * k + i]) * f16.value_of(b[i * n + cell % n]));
  }
  for_each_schedule([&](const Case& run) {
    const Buffer<float> c(expected.size());
    matmul(Buffer(a).data(), Buffer(b).data(), c.data(), m, n, k);
    CHECK(result_in(run, c) == expected);
  });
}

}  // namespace

TEST_CASE("CUB's warp and block algorithms run clean") {
  CHECK_ALGORITHM("cub", cub_warp_sums, sum, 32, block_sizes);
  CHECK_ALGORITHM("cub", cub_odd_warp_sums, sum, odd_warp, block_sizes);
  CHECK_ALGORITHM("cub", cub_warp_scan, scan, 32, block_sizes);
  CHECK_ALGORITHM("cub", cub_block_sums, sum, library_block, block_sizes);
  CHECK_ALGORITHM("cub", cub_block_scan, scan, library_tile, block_sizes);
  CHECK_ALGORITHM("cub", cub_block_sort, sorted, library_tile, block_sizes);
}

TEST_CASE("CUB's device algorithms run clean") {
  CHECK_ALGORITHM("cub", cub_device_sum, sum, all_items, device_sizes);
  CHECK_ALGORITHM("cub", cub_device_scan, scan, all_items, device_sizes);
  CHECK_ALGORITHM("cub", cub_device_sort, sorted, all_items, device_sizes);
}

TEST_CASE("Thrust's algorithms run clean") {
  CHECK_ALGORITHM("thrust", thrust_negate, negated, all_items, device_sizes);
  CHECK_ALGORITHM("thrust", thrust_sum, sum, all_items, device_sizes);
  CHECK_ALGORITHM("thrust", thrust_scan, scan, all_items, device_sizes);
  CHECK_ALGORITHM("thrust", thrust_sort, sorted, all_items, device_sizes);
}

TEST_CASE("cooperative groups run clean") {
  CHECK_ALGORITHM("cooperation", groups_tile_sums, sum, 8, block_sizes);
  CHECK_ALGORITHM("cooperation", groups_wide_tile_sums, sum, 64, block_sizes);
  CHECK_ALGORITHM("cooperation", groups_keep_odd, sorted_odd, all_items, block_sizes);
  CHECK_ALGORITHM("cooperation", groups_reverse_tiles, reversed, library_tile, block_sizes);
  CHECK_ALGORITHM("cooperation", groups_grid_reverse, reversed, all_items, block_sizes);
}

TEST_CASE("blocks that hand data over through fences and atomics run clean") {
  CHECK_ALGORITHM("cooperation", last_block_sum, sum, all_items, device_sizes);
  CHECK_ALGORITHM("cooperation", spin_lock_sum, sum, all_items, block_sizes);
  CHECK_ALGORITHM("cooperation", atomic_ref_scan, scan, all_items, block_sizes);
}

TEST_CASE("matrix products on tensor cores run clean") {
  SECTION("wmma") { check_matmul(LAUNCHER("cooperation", wmma_matmul), 37, 45, 70); }
  SECTION("pipelined") { check_matmul(LAUNCHER("cooperation", pipelined_matmul), 37, 40, 136); }
}

}  // namespace libraries_test
