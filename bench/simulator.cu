// run-plugin sim-runtime.so simulator_bench.so floor_mod|reduction ELEMENTS
// The simulator's speed on one core with every check on, and the memory that the checks take.
#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "simulator/opsweep_sim.h"
#include "tests/hardware/plugin_main.hpp"

namespace {

constexpr int block = 256;

__global__ void floor_mod(const float* a, const float* b, float* y, int n) {
  const int i = blockIdx.x * block + threadIdx.x;
  if (i >= n) return;
  const float rest = fmodf(a[i], b[i]);
  y[i] = rest != 0 && (rest < 0) != (b[i] < 0) ? rest + b[i] : rest;
}

// One element a thread, and a barrier at each level of the tree.
__global__ void reduction(const float* x, float* sums, int n) {
  __shared__ float parts[block];
  const int thread = threadIdx.x;
  const int i = blockIdx.x * block + thread;
  parts[thread] = i < n ? x[i] : 0;
  __syncthreads();
  for (int distance = block / 2; distance > 0; distance /= 2) {
    if (thread < distance) parts[thread] += parts[thread + distance];
    __syncthreads();
  }
  if (thread == 0) sums[blockIdx.x] = parts[0];
}

double peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * usage.ru_maxrss;
}

// An input is filled in pieces, so that no copy of it on the host counts as the simulator's memory.
OpsweepSimRegion tensor(int size, bool is_input, unsigned seed) {
  float* data = nullptr;
  check(cudaMalloc(&data, size * sizeof(float)));
  std::vector<float> piece(4096);
  for (int start = 0; is_input && start < size; start += 4096) {
    for (float& value : piece)
      value = static_cast<int>(seed = seed * 1664525 + 1013904223) * 0x1p-24F;
    check(cudaMemcpy(data + start, piece.data(), std::min(size - start, 4096) * sizeof(float),
                     cudaMemcpyHostToDevice));
  }
  return {"a tensor", data, size * sizeof(float), sizeof(float), is_input, !is_input};
}

float* data_of(const OpsweepSimRegion& region) {
  return static_cast<float*>(const_cast<void*>(region.base));
}

void refuse_faults(const OpsweepSimFinding* finding, void* /*context*/) {
  const std::string kind = finding->kind;
  if (kind == "fused" || kind == "approximate") return;
  std::fprintf(stderr, "%s: %s\n", finding->kind, finding->message);
  std::abort();
}

#define SIMULATOR(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, #function))

}  // namespace

int plugin_main(int count, char** arguments) {
  if (count != 2 || SIMULATOR(opsweep_sim_begin) == nullptr) {
    throw std::runtime_error("this needs the simulator, a kernel's name and a size");
  }
  const bool reduces = arguments[0] == std::string("reduction");
  const int n = std::stoi(arguments[1]);
  const int blocks = (n + block - 1) / block;
  check(cudaDeviceSynchronize());
  const double before = peak_bytes();
  std::vector regions{tensor(reduces ? blocks : n, false, 0), tensor(n, true, 1)};
  if (!reduces) regions.push_back(tensor(n, true, 2));

  // Schedule 0, and three of each kind.
  std::vector<double> rates;
  for (std::uint64_t schedule = 0; schedule <= 12; ++schedule) {
    const OpsweepSimCase settings{schedule,       UINT32_MAX,    1,      0, nullptr, regions.data(),
                                  regions.size(), refuse_faults, nullptr};
    const auto start = std::chrono::steady_clock::now();
    SIMULATOR(opsweep_sim_begin)(&settings);
    if (reduces) {
      reduction<<<blocks, block>>>(data_of(regions[1]), data_of(regions[0]), n);
    } else {
      floor_mod<<<blocks, block>>>(data_of(regions[1]), data_of(regions[2]), data_of(regions[0]),
                                   n);
    }
    SIMULATOR(opsweep_sim_end)();
    check(cudaDeviceSynchronize());
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    rates.push_back(n / took.count() / 1e6);
  }
  std::sort(rates.begin(), rates.end());
  double bytes = 0;
  for (const OpsweepSimRegion& region : regions) bytes += region.bytes;
  const double extra = peak_bytes() - before - bytes;
  std::printf(
      "%s of %d: %.1f million elements/s (%.1f to %.1f); %.1f MB beyond the tensors, %.2f times "
      "their size\n",
      arguments[0], n, rates[rates.size() / 2], rates.front(), rates.back(), extra / 1e6,
      extra / bytes);
  return 0;
}
