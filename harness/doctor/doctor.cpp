#include "harness/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/containers.hpp"
#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/doctor/blame.hpp"
#include "harness/doctor/coverage.hpp"
#include "harness/doctor/numa.hpp"
#include "harness/doctor/plugin_file.hpp"
#include "harness/doctor/system_probe.hpp"
#include "harness/doctor/toolkit.hpp"
#include "harness/execute/compile.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/linkage.hpp"

namespace opsweep::doctor {
namespace {

using Kernels = std::vector<KernelEntry>;

constexpr double load_seconds = 30;

bool is_source(const PluginFile& plugin_file) { return lower(plugin_file.file).ends_with(".cu"); }

std::vector<PluginFile> plugin_files_of(const Request& request, bool with_hopper) {
  auto plugin_files = map_to_vector(request.impls, [](const std::string& impl) {
    return PluginFile{impl, "'" + impl + "'"};
  });
  if (!plugin_files.empty() || !std::filesystem::exists(installation::builtin_plugin()))
    return plugin_files;
  plugin_files.push_back({installation::builtin_plugin(), "the built-in plugin", true});
  if (std::filesystem::exists(installation::cublas_plugin()))
    plugin_files.push_back({installation::cublas_plugin(), "the cuBLAS plugin", true});
  if (with_hopper)
    plugin_files.push_back({installation::hopper_plugin(), "the Hopper plugin", true});
  return plugin_files;
}

// The loader's own complaint, if it has one, on the runtime that the device uses.
std::optional<LoadFailure> loader_failure(const Path& plugin, const Path& runtime) {
  try {
    const SystemProbe worker({runtime, std::filesystem::absolute(plugin), -1});
  } catch (const NoVerdict& refusal) {
    if (refusal.code == Reason::load_failed) return explain_load_failure(refusal.what(), plugin);
  }
  return {};
}

class Doctor {
 public:
  Doctor(const Request& request, const std::function<void(const Check&)>& report)
      : request_(request), report_(report) {}

  void run() {
    Checks checks;
    const std::vector<Gpu> gpus = open_devices(request_.device, checks);
    say(checks);
    say({check_toolkit(installation::nvcc(), own_toolkit())});
    std::vector<const Gpu*> working;
    for (const Gpu& gpu : gpus) {
      if (adds_vectors(gpu)) working.push_back(&gpu);
    }
    const auto is_hopper = [](const Gpu* gpu) { return gpu->device.info.arch == "sm_90"; };
    const bool with_hopper = !working.empty() && request_.architectures.empty() &&
                             std::ranges::all_of(working, is_hopper);
    for (const PluginFile& plugin_file : plugin_files_of(request_, with_hopper)) {
      if (working.empty()) check_plugin(plugin_file, nullptr);
      for (const Gpu* gpu : working) check_plugin(plugin_file, gpu);
      for (const int architecture : request_.architectures)
        check_absent_gpu(plugin_file, architecture);
    }
    // A plugin that could not name its kernels may be the one that fills a gap.
    if (all_named_) say(check_coverage(kernels_, catalogue_, request_));
    say(check_numa(gpus));
  }

 private:
  // What is true of a plugin's file would otherwise be said once for each device.
  void say(const Checks& checks) {
    for (const Check& check : checks) {
      if (said_.insert(check.message).second) report_(check);
    }
  }

  // False where the device is not fit to judge a kernel.
  bool adds_vectors(const Gpu& gpu) {
    Check check = note("vector_add", "not tried, as the built-in plugin has no add in f32");
    try {
      const Operator* add = built_in_catalogue().named("add");
      for (const KernelEntry& kernel : load_built_in_kernels(gpu.device, load_seconds, {add})) {
        if (kernel.op != add || kernel.dtype != DTypes(DType::f32)) continue;
        check = judge_vector_add(launch_each({&kernel}, gpu.device).front(), gpu);
        break;
      }
    } catch (const std::runtime_error& error) {
      check = note("vector_add", fmt::format("not tried: {}", error.what()));
    }
    say({check});
    return check.status != Check::Status::problem;
  }

  // The built plugin. If the compiler or the architecture prevents that, it reports the problem.
  std::optional<Path> build(const PluginFile& plugin_file, int architecture,
                            const std::string& target, bool is_absent) {
    if (!is_source(plugin_file)) return plugin_file.file;
    try {
      return compile_plugin(plugin_file.file, request_.flags, target);
    } catch (const BadInput& error) {
      const bool able = can_build(own_toolkit(), architecture);
      if (able && !is_absent) throw;
      say({problem("architecture", Blame::build, Reason::missing_arch,
                   fmt::format("{} cannot be built for sm_{}{}", plugin_file.label, architecture,
                               able ? fmt::format(": {}", error.what()) : ""),
                   able ? "guard what that GPU lacks with __CUDA_ARCH__"
                        : build_advice(own_toolkit(), architecture))});
    } catch (const NoVerdict& error) {
      say({problem("toolkit", Blame::machine, error.code,
                   fmt::format("{} cannot be compiled: {}", plugin_file.label, error.what()),
                   "put the toolkit's nvcc in PATH, or give --impl a built plugin")});
    }
    return {};
  }

  // The plugin's device code, if enough is known to say whether it runs on the target. If not, it
  // reports why.
  std::optional<std::vector<CodeUnit>> units_of(const PluginFile& plugin_file, const Path& plugin,
                                                const CodeTarget& target, const std::string& device,
                                                bool is_absent) {
    if (!codes_.contains(plugin)) codes_[plugin] = find_code(plugin);
    const auto& [units, gap] = codes_[plugin];
    if (gap.empty() || (units && find_arch_mismatch(*units, target))) return units;
    const std::string message =
        (units
             ? check_code(*units, plugin_file.label, target, device).message
             : fmt::format("doctor cannot tell whether {} runs on {}", plugin_file.label, device)) +
        "; " + gap;
    // A launch settles it for a GPU that is here. Nothing does for one that is not.
    say({is_absent ? problem("architecture", Blame::build, "unknown_code", message,
                             "put the toolkit's cuobjdump in PATH, build the plugin with "
                             "opsweep_add_plugin, or run doctor on that GPU")
                   : note("architecture", message)});
    return {};
  }

  void say_unloadable(const PluginFile& plugin_file, const Path& plugin, const Path& runtime,
                      const std::string& reason, bool was_refused = true) {
    const auto failure = was_refused ? loader_failure(plugin, runtime) : std::nullopt;
    say({problem(
        failure && failure->is_abi_mismatch ? "abi" : "load", Blame::build, Reason::load_failed,
        failure ? fmt::format("{} does not load: {}", plugin_file.label, failure->reason) : reason,
        failure ? failure->fix : "correct that, and build the plugin again")});
  }

  // The plugin's kernels, or none if it does not load far enough to list them.
  Kernels load(const PluginFile& plugin_file, const Path& plugin, const Gpu* gpu) {
    const Path runtime =
        gpu != nullptr ? gpu->runtime : real_runtime(installation::cudart_soname());
    try {
      say(check_linkage(plugin, plugin_file.label));
      Kernels kernels =
          load_kernels({plugin_file.file}, request_.flags,
                       gpu != nullptr ? gpu->device : no_device(), load_seconds, catalogue_);
      const auto& obstacle = kernels.front().plugin->obstacle;
      if (obstacle && obstacle->code == Reason::load_failed)
        say_unloadable(plugin_file, plugin, runtime, obstacle->what());
      return kernels;
    } catch (const PluginRefused& error) {
      say_unloadable(plugin_file, plugin, runtime, error.what());
    } catch (const BadInput& error) {
      // One that hangs or crashes as it loads would only do so again, if the loader were asked.
      say_unloadable(plugin_file, plugin, runtime, error.what(), false);
    } catch (const NoVerdict& error) {
      if (error.code == Reason::load_failed) {
        say_unloadable(plugin_file, plugin, runtime, error.what());
      } else {
        say({problem("load", Blame::machine, error.code,
                     fmt::format("{} cannot start: {}", plugin_file.label, error.what()),
                     "install the CUDA runtime that it links to and a driver for that, or build it "
                     "with CUDA " +
                         dotted_version(own_toolkit()))});
      }
    }
    return {};
  }

  // Builds, loads and launches a plugin. With a null `gpu` it only builds and loads it.
  void check_plugin(const PluginFile& plugin_file, const Gpu* gpu) {
    const Device device = gpu != nullptr ? gpu->device : no_device();
    const auto plugin =
        build(plugin_file, std::stoi(device.info.arch.substr(3)), device.compile_target(), false);
    const Kernels kernels = plugin ? load(plugin_file, *plugin, gpu) : Kernels();
    kernels_.insert(kernels_.end(), kernels.begin(), kernels.end());
    all_named_ = all_named_ && !kernels.empty();
    if (!plugin || gpu == nullptr) return;

    std::vector<const KernelEntry*> chosen;
    for (const KernelEntry& kernel : kernels) {
      // Any other obstacle has been said already.
      const auto& obstacle = kernel.plugin->obstacle;
      if (request_.filter.admits(kernel) &&
          (!obstacle || obstacle->code == Reason::unsimulated || is_arch_mismatch(obstacle->code)))
        chosen.push_back(&kernel);
    }
    const auto units = gpu->takes_any_code
                           ? std::nullopt
                           : units_of(plugin_file, *plugin, gpu->target, gpu->name(), false);
    say(judge_launches(launch_each(chosen, device), units, plugin_file, *gpu, request_));
  }

  void check_absent_gpu(const PluginFile& plugin_file, int architecture) {
    const auto plugin = build(plugin_file, architecture, gencode_for(architecture), true);
    if (!plugin) return;
    const std::string device = fmt::format("an sm_{}", architecture);
    if (const auto units = units_of(plugin_file, *plugin, {architecture}, device, true))
      say({check_code(*units, plugin_file.label, {architecture}, device)});
  }

  const Request& request_;
  const std::function<void(const Check&)>& report_;
  std::set<std::string> said_;
  std::map<Path, KnownCode> codes_;
  Catalogue catalogue_ = built_in_catalogue();
  Kernels kernels_;
  bool all_named_ = true;
};

}  // namespace

void examine(const Request& request, const std::function<void(const Check&)>& report) {
  Doctor(request, report).run();
}

}  // namespace opsweep::doctor
