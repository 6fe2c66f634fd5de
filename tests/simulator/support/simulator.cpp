#include "tests/simulator/support/simulator.hpp"

#include <dlfcn.h>

#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

namespace {

void* checked(void* handle) {
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return handle;
}

struct Plugin {
  std::string ptx;
  void* handle = nullptr;
};

}  // namespace

// GCC 12's ASan guesses the extent of a loaded library's thread-local storage from its address. For
// some addresses it guesses wrongly, and the leak check then crashes at exit.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): ASan's name.
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }

void* runtime_symbol(const char* name) {
  static void* const runtime = checked(dlopen(OPSWEEP_SIM_RUNTIME, RTLD_NOW | RTLD_GLOBAL));
  return checked(dlsym(runtime, name));
}

void expect_success(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(RUNTIME(cudaGetErrorName)(error));
}

void* plugin_symbol(const std::string& build, const char* name) {
  static auto& plugins = *new std::map<std::string, Plugin>;
  Plugin& plugin = plugins[build];
  if (plugin.handle == nullptr) {
    const std::string stem = OPSWEEP_SIM_PLUGINS "/simulator_kernels_" + build;
    std::ostringstream text;
    text << std::ifstream(stem + ".ptx").rdbuf();
    plugin.ptx = text.str();
    RUNTIME(opsweep_sim_add_ptx)(plugin.ptx.data(), plugin.ptx.size());
    plugin.handle = checked(dlopen((stem + ".so").c_str(), RTLD_NOW));
  }
  return checked(dlsym(plugin.handle, name));
}

OnDevice::OnDevice(const OpsweepSimDevice& device) {
  if (configure_(&device) != 0) throw std::runtime_error("no such architecture");
}

Case::Case(const Options& options) {
  const auto record = [](const OpsweepSimFinding* finding, void* reports) {
    static_cast<std::vector<Report>*>(reports)->push_back(
        {finding->kind, finding->message, finding->kernel, finding->file, finding->line,
         finding->other_file, finding->other_line});
  };
  const OpsweepSimCase settings{options.schedule,
                                options.step_budget,
                                options.fuse ? 1 : 0,
                                options.garbage,
                                options.stream,
                                options.regions.data(),
                                options.regions.size(),
                                record,
                                &reports_,
                                options.threads,
                                0,
                                0,
                                options.traces_non_finite ? 1 : 0};
  RUNTIME(opsweep_sim_begin)(&settings);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has already found the runtime.
Case::~Case() {
  RUNTIME(opsweep_sim_end)();
  RUNTIME(cudaDeviceReset)();
}

std::vector<Report> Case::reports(const std::string& kind) const {
  std::vector<Report> chosen = reports_;
  std::erase_if(chosen, [&](const Report& report) { return report.kind != kind; });
  return chosen;
}

std::string Case::faults() const {
  std::string lines;
  for (const Report& report : reports_) {
    if (report.kind == "fused" || report.kind == "approximate") continue;
    lines += (lines.empty() ? "" : "\n") + report.kind + ": " + report.message;
  }
  return lines;
}
