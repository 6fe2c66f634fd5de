// A stand-in for a device that works while the host is free: it adds on the host, which is quick,
// and then sleeps. `scripts/bench overlap` runs it.

#include <unistd.h>

#include <vector>

#include <opsweep/kernel.hpp>

namespace {

void add_and_sleep(opsweep::Call& call) {
  static std::vector<float> a;
  static std::vector<float> b;
  a.resize(call.output(0).size());
  b.resize(a.size());
  const std::size_t bytes = a.size() * sizeof(float);
  cudaMemcpy(a.data(), call.input(0).raw(), bytes, cudaMemcpyDeviceToHost);
  cudaMemcpy(b.data(), call.input(1).raw(), bytes, cudaMemcpyDeviceToHost);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  cudaMemcpy(call.output(0).raw(), a.data(), bytes, cudaMemcpyHostToDevice);
  usleep(5000);
}

}  // namespace

OPSWEEP_KERNEL("slow_device", "add", "f32", add_and_sleep);
