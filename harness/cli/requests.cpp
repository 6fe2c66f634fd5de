#include "harness/cli/requests.hpp"

#include <fmt/core.h>
#include <sched.h>

#include "core/architectures.hpp"
#include "core/text.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/doctor/toolkit.hpp"
#include "harness/execute/backtrace.hpp"
#include "harness/execute/sanitizer.hpp"
#include "harness/request/stored_operators.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/process.hpp"

namespace opsweep {
namespace {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Relative, if it is under the working folder, so that the command works in another checkout.
std::string portable_path(const std::string& path) {
  return path.starts_with('/') ? short_path(path) : path;
}

std::string spell_replay(const Arguments& arguments, const Replay& replay,
                         const SweepSettings& settings) {
  const Finding& finding = replay.finding;
  const Plugin& plugin = *replay.kernel.plugin;
  std::vector<std::string> words{arguments.program, "replay"};
  if (replay.after) words.push_back(replay.after->text());
  words.push_back(replay.target);
  if (!plugin.impl.empty()) words.insert(words.end(), {"--impl", portable_path(plugin.impl)});
  for (std::string flag : plugin.flags) {
    const bool own_option = flag.starts_with("-I") || flag.starts_with("-D");
    if (flag.starts_with("-I/")) flag = "-I" + portable_path(flag.substr(2));
    words.push_back(own_option && flag.size() > 2 ? flag : "--nvcc-flag=" + flag);
  }
  if (replay.kernel.has_rivals) words.insert(words.end(), {"--kernel", replay.kernel.name});
  if (!arguments.declarations.empty())
    words.insert(words.end(), {"--declare", spelled(parse_declarations(arguments.declarations))});
  if (finding.gpu) {
    words.insert(words.end(), {"--device", fmt::format("{}:{}", name_of(settings.device.info.kind),
                                                       *finding.gpu)});
  } else if (const int architecture = settings.device.architecture;
             architecture > simulated_architectures.front()) {
    words.insert(words.end(), {"--device", simulator_name(architecture)});
  } else if (arguments.device) {
    words.insert(words.end(), {"--device", *arguments.device});
  }
  if (const auto& tolerance = settings.tolerance) {
    words.insert(words.end(), {"--rtol", fmt::format("{}", tolerance->rtol), "--atol",
                               fmt::format("{}", tolerance->atol)});
  }
  if (finding.cause == Cause::timeout && settings.timeout != default_timeout)
    words.insert(words.end(), {"--timeout", fmt::format("{}s", settings.timeout)});
  if (!finding.sanitizer.empty()) {
    words.emplace_back("--sanitize");
    if (arguments.suppressions)
      words.insert(words.end(), {"--suppressions", *arguments.suppressions});
  }
  if (replay.reruns > 0) words.insert(words.end(), {"--reruns", std::to_string(replay.reruns)});
  std::transform(words.begin(), words.end(), words.begin(), shell_word);
  return join(words, " ");
}

void add_device(Request& request, const Arguments& arguments) {
  SweepSettings& settings = request.settings;
  settings.device = open_device(arguments.device.value_or("auto"));
  settings.device.cores = std::make_shared<CoreShare>(settings.jobs);
  const auto gpus = static_cast<int>(settings.device.indices().size());
  if (settings.jobs < gpus && arguments.jobs)
    throw BadInput(
        fmt::format("--jobs {} would leave some of the {} GPUs idle", settings.jobs, gpus));
  // Each case of the large tier takes much of a device's memory.
  settings.jobs = request.tier == Tier::large ? gpus : std::max(settings.jobs, gpus);
  if (!arguments.sanitize || !settings.device.has_contexts()) return;
  settings.device.sanitizer = find_sanitizer(environment_variable("PATH"), installation::nvcc());
  if (arguments.suppressions)
    settings.device.suppressions = std::filesystem::absolute(*arguments.suppressions);
}

// Where the toolkit cannot target the GPU, no change to a .cu file will make it compile.
std::vector<KernelEntry> load_impls(const Arguments& arguments, SweepSettings& settings) try {
  return load_kernels(arguments.impls, arguments.nvcc_flags, settings.device, settings.timeout,
                      settings.catalogue);
} catch (const BadInput& error) {
  const int architecture = std::stoi(settings.device.info.arch.substr(3));
  const int toolkit = doctor::own_toolkit();
  const std::string complaint =
      fmt::format("Unsupported gpu architecture 'compute_{}'", architecture);
  if (error.message.text().find(complaint) == std::string::npos ||
      doctor::can_build(toolkit, architecture))
    throw;
  throw NoVerdict(Reason::missing_arch, doctor::build_advice(toolkit, architecture));
}

// For a plugin whose kernels name an operator that was defined in Python.
void add_operators_from_python(const Arguments& arguments, Catalogue& catalogue) {
  if (arguments.impls.empty()) return;
  std::vector<std::string> places = arguments.targets;
  places.push_back(arguments.seeds);
  add_stored_operators(places, catalogue);
}

// Only to the kernels that will run, since another's operator may have no such input or attribute.
void add_declarations(Request& request, const std::vector<Declaration>& more) {
  if (more.empty()) return;
  const OperatorSet operators = operators_of(request.targets);
  for (KernelEntry& kernel : request.kernels) {
    if (!operators.contains(kernel.op) || !request.filter.admits(kernel)) continue;
    try {
      kernel.declarations = kernel.declarations.with(more, *kernel.op);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("--declare, for kernel '{}': {}", kernel.name, error.what()));
    }
  }
}

}  // namespace

Request begin_request(const Arguments& arguments) {
  Request request;
  request.command = arguments.command;
  request.commit = arguments.commit.value_or("");
  request.filter = parse_filter(arguments);
  request.kernels_asked_for = !arguments.impls.empty() || !arguments.kernels.empty();
  SweepSettings& settings = request.settings;
  settings.device = no_device();
  settings.tolerance = parse_tolerance(arguments);
  if (arguments.timeout) settings.timeout = parse_seconds(*arguments.timeout, "--timeout");
  settings.reruns = static_cast<int>(parse_count(arguments.reruns, "--reruns", 0, most_reruns, 0));
  settings.jobs = static_cast<int>(parse_count(arguments.jobs, "--jobs", 1, 1024, usable_cores()));
  if (arguments.suppressions) {
    if (!arguments.sanitize) throw BadInput("--suppressions needs --sanitize");
    check_suppressions(*arguments.suppressions);
  }
  settings.fail_fast = arguments.fail_fast;
  settings.replay_command = std::bind_front(spell_replay, std::cref(arguments));
  check_writable(arguments.out);
  return request;
}

void load_kernels_and_targets(Request& request, const Arguments& arguments,
                              const std::string& heading, const std::function<void()>& add_targets,
                              int least_architecture) {
  SweepSettings& settings = request.settings;
  const std::vector<Declaration> declared = parse_declarations(arguments.declarations);
  const bool built_in = arguments.impls.empty();
  if (built_in) add_targets();
  for (const std::string& impl : arguments.impls) MappedFile{impl};  // each must be readable
  add_operators_from_python(arguments, settings.catalogue);
  add_device(request, arguments);
  Device& device = settings.device;
  device.follow(least_architecture);
  const auto say_heading = [&] {
    if (!heading.empty()) say(printable(heading + " " + where(device)));
  };
  if (!device.follows_code) say_heading();
  if (built_in) {
    request.kernels =
        load_built_in_kernels(device, settings.timeout, operators_of(request.targets));
  } else {
    request.kernels = load_impls(arguments, settings);
  }
  for (const KernelEntry& kernel : request.kernels)
    device.follow(kernel.plugin->worker.architecture);
  if (device.follows_code) say_heading();
  if (!built_in) add_targets();
  if (built_in &&
      std::ranges::count(request.filter.unmatched(request.kernels), "matmul_hopper") > 0 &&
      device.info.arch != "sm_90") {
    throw NoVerdict(
        Reason::no_kernel,
        "the kernel 'matmul_hopper' needs sm_90; with no such GPU, give --device sim:sm_90");
  }
  request.filter.require_matches(request.kernels);
  add_declarations(request, declared);
}

std::vector<KernelEntry> load_without_running(const Arguments& arguments, Catalogue& catalogue) {
  add_operators_from_python(arguments, catalogue);
  return load_without_running(arguments.impls, arguments.nvcc_flags, catalogue);
}

}  // namespace opsweep
