// Launchers that go wrong well into a batch, when a sweep has begun to launch ahead of its judge.
// Each call adds a line to the file `launches`: a hash of its inputs, and what it does wrong.

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <opsweep/kernel.hpp>

namespace {

std::vector<float> read(const opsweep::Tensor& tensor) {
  std::vector<float> values(tensor.size());
  cudaMemcpy(values.data(), tensor.raw(), values.size() * sizeof(float), cudaMemcpyDeviceToHost);
  return values;
}

// Only the first worker of a folder goes wrong, so no rerun shows a wrong result again.
bool is_first_worker() {
  static const bool first = access("launches", F_OK) != 0;
  return first;
}

std::size_t hash_of(const std::vector<float>& values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

// Each number is the call that does so, or 0.
template <int wrong, int unwritten, int crash, int hang>
void add(opsweep::Call& call) {
  static int calls = 0;
  const int number = is_first_worker() ? ++calls : -1;
  std::vector<float> a = read(call.input(0));
  const std::vector<float> b = read(call.input(1));
  const std::string hash = std::to_string(hash_of(a)) + "-" + std::to_string(hash_of(b));
  // A crash comes back on its inputs, as one that does not takes hundreds of workers to diagnose.
  if (number == crash) std::fclose(std::fopen(hash.c_str(), "w"));
  const std::string deed = number == wrong                   ? "special_value"
                           : number == unwritten             ? "unwritten"
                           : number == hang                  ? "timeout"
                           : access(hash.c_str(), F_OK) == 0 ? "crash"
                                                             : "fine";
  std::FILE* log = std::fopen("launches", "a");
  std::fprintf(log, "%s %s\n", hash.c_str(), deed.c_str());
  std::fclose(log);

  if (number > 0) usleep(500);  // as a device that is slower than the host
  if (deed == "crash") std::abort();
  while (deed == "timeout") pause();
  if (deed == "unwritten") return;
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  if (deed == "special_value") a[0] = std::isnan(a[0]) ? 1 : NAN;
  cudaMemcpy(call.output(0).raw(), a.data(), a.size() * sizeof(float), cudaMemcpyHostToDevice);
}

}  // namespace

OPSWEEP_KERNEL("right", "add", "f32", add<0, 0, 0, 0>);
OPSWEEP_KERNEL("wrong_once", "add", "f32", add<35, 0, 0, 0>);
OPSWEEP_KERNEL("idle_once", "add", "f32", add<0, 35, 0, 0>);
OPSWEEP_KERNEL("crashes", "add", "f32", add<0, 0, 35, 0>);
OPSWEEP_KERNEL("hangs", "add", "f32", add<0, 0, 0, 35>);
OPSWEEP_KERNEL("wrong_then_crashes", "add", "f32", add<35, 0, 38, 0>);
