#include "probe.hpp"

namespace {

__global__ void wait_for_exited_warp() {
  if (threadIdx.x >= 64) return;
  asm volatile("bar.sync 1, 96;" ::: "memory");
}

}  // namespace

bool counted_barrier_completes() {
  wait_for_exited_warp<<<1, 96>>>();
  return cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
}
