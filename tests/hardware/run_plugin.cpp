// run-plugin RUNTIME PLUGIN [ARGUMENT...]
// Loads a plugin on the real CUDA runtime or on the stand-in, and calls its plugin_main.
#include <dlfcn.h>

#include <cstdio>

#include "harness/system/elf_file.hpp"
#include "simulator/opsweep_sim.h"

namespace {

void* checked(void* handle) {
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return handle;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: run-plugin RUNTIME PLUGIN [ARGUMENT...]");
  void* runtime = checked(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL));
  static const opsweep::ElfFile file(argv[2]);
  if (void* add_ptx = dlsym(runtime, "opsweep_sim_add_ptx")) {
    const std::string_view ptx = file.section(".opsweep_ptx");
    reinterpret_cast<decltype(&opsweep_sim_add_ptx)>(add_ptx)(ptx.data(), ptx.size());
  }
  void* entry = checked(dlsym(checked(dlopen(argv[2], RTLD_NOW)), "plugin_main"));
  return reinterpret_cast<int (*)(int, char**)>(entry)(argc - 3, argv + 3);
} catch (const std::exception& error) {
  std::fprintf(stderr, "run-plugin: %s\n", error.what());
  return 2;
}
