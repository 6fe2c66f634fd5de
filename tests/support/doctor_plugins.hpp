// Small plugins for several architectures, for the tests of doctor.
#pragma once

#include "tests/support/doctor.hpp"

namespace opsweep::test {

inline constexpr const char* common_source = R"(
#include <cstdio>
#include <cstdlib>
#include <opsweep/kernel.hpp>
static __global__ void combine(const float* a, const float* b, float* y, long n, float sign) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = a[i] + sign * b[i];
}
template <int sign>
static void launch(opsweep::Call& call) {
  const long n = call.output(0).size();
  if (n == 0) return;
  combine<<<(n + 255) / 256, 256, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), call.output(0).data<float>(), n, sign);
}
)";

inline constexpr const char* old_kernels = R"(
OPSWEEP_KERNEL("bad_sum", "add", "f32", launch<-1>);
OPSWEEP_KERNEL("bad_crash", "add", "f32", [](opsweep::Call&) { *(volatile int*)8 = 0; });
OPSWEEP_KERNEL("fine_old", "add", "f32", launch<1>);
)";

// The three things that a launcher does with an error.
inline constexpr const char* new_kernels = R"(
OPSWEEP_KERNEL("fine_leaves", "sub", "f32", launch<-1>);
OPSWEEP_KERNEL("fine_clears", "sub", "f32", [](opsweep::Call& call) {
  launch<-1>(call);
  cudaGetLastError();
});
OPSWEEP_KERNEL("fine_exits", "sub", "f32", [](opsweep::Call& call) {
  launch<-1>(call);
  if (const cudaError_t error = cudaGetLastError()) std::exit(std::puts(cudaGetErrorString(error)));
});
)";

// Built once. old.cu has PTX for compute_75, and new.cu only machine code for sm_86.
// NAME.so has a build's record, and bare_NAME.so is as someone else's build would leave it.
struct Plugins {
  Plugins() {
    folder.write("old.cu", std::string(common_source) + old_kernels);
    folder.write("new.cu", std::string(common_source) + new_kernels);
    const std::string host = installation::host_compiler();
    const std::string nvcc = shell_word(installation::nvcc().string()) + " -cudart shared" +
                             (host.empty() ? "" : " -ccbin " + shell_word(host));
    const std::string compile = nvcc + " -c --keep -lineinfo -Xcompiler -fPIC -I" +
                                shell_word((source_root / "include").string());
    const std::string add = shell_word(installation::objcopy().string()) + " --add-section ";
    must_run(folder, compile + " old.cu -gencode arch=compute_75,code=compute_75");
    must_run(folder, compile + " new.cu -gencode arch=compute_86,code=sm_86");
    folder.write("old.code", "source old.cu\nptx 75 8.0\n");
    folder.write("new.code", "source new.cu\nelf 86\n");
    must_run(folder, "cat old.ptx new.ptx > both.ptx && cat old.code new.code > both.code");
    const auto link = [&](const std::string& name, const std::string& objects) {
      const std::string bare = " bare_" + name + ".so ";
      must_run(folder, nvcc + " -shared " + objects + " -o" + bare);
      must_run(folder, add + ".opsweep_ptx=" + name + ".ptx" + bare);
      must_run(folder, add + ".opsweep_code=" + name + ".code" + bare + name + ".so");
    };
    link("both", "old.o new.o");
    link("old", "old.o");
    link("new", "new.o");
  }
  Project folder;
};

inline std::string plugin(const std::string& name) {
  static const Plugins plugins;
  return plugins.folder / name;
}

inline std::string impl(const std::string& name, const std::string& kernels = "fine_*") {
  return "--impl " + shell_word(plugin(name)) + " --kernel " + shell_word(kernels);
}

inline Outcome sweep_as(const Project& project, const std::string& pose, const std::string& words) {
  return posed(project, pose, "run --seed 1 --cases 12 " + words);
}

inline const Words launchers{"fine_leaves", "fine_clears", "fine_exits"};

}  // namespace opsweep::test
