#include "harness/doctor/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/doctor/plugin_file.hpp"
#include "harness/doctor/toolkit.hpp"

namespace opsweep::doctor {
namespace {

using Words = std::vector<std::string>;

constexpr const char* device_advice =
    "see the GPU's free memory, other processes and errors in `nvidia-smi -q`, and Xid in dmesg";

std::string title(const KernelEntry& kernel) {
  return fmt::format("{} {}", kernel.name, name_of(kernel.dtype));
}

std::string reason_of(const NoVerdict& obstacle) {
  return obstacle.message.without(Phrase::ask_doctor).text();
}

std::string run_command(const KernelEntry& kernel, const PluginFile& plugin_file, const Gpu& gpu,
                        const Request& request) {
  std::string command =
      fmt::format("{} run {} --kernel {} --dtype {} --device {} --seed {}",
                  shell_word(request.program), shell_word(kernel.op->name), shell_word(kernel.name),
                  name_of(kernel.dtype), gpu.flag(), launch_seed);
  if (!plugin_file.is_built_in) command += " --impl " + shell_word(plugin_file.file);
  for (const std::string& flag : kernel.plugin->flags)
    command += " " + shell_word("--nvcc-flag=" + flag);
  return command;
}

Check judge_obstacle(const NoVerdict& obstacle, const Words& kernels, const std::string& where,
                     const Gpu& gpu) {
  const Reason code = obstacle.code;
  const std::string message =
      fmt::format("{} of {} did not run: {}", counted(std::ssize(kernels), "kernel"), where,
                  reason_of(obstacle));
  if (code == Reason::unsimulated || code == Reason::device_too_small)
    return note("launch", message, kernels);
  if (is_arch_mismatch(code)) {
    return problem("launch", Blame::build, code, message,
                   fix_for_code(code, own_toolkit(), gpu.target), kernels);
  }
  if (code == Reason::too_few_cases || code == Reason::bad_declaration)
    return problem("launch", Blame::kernel, code, message, "correct its declarations", kernels);
  return problem("launch", Blame::machine, code, message, device_advice, kernels);
}

}  // namespace

Check judge_vector_add(const Attempt& attempt, const Gpu& gpu) {
  if (attempt.fault) {
    return problem("vector_add", Blame::machine, Reason::device_error,
                   fmt::format("{} gets a plain vector add wrong: {} ({})", gpu.name(),
                               attempt.fault->message.text(), attempt.case_name),
                   std::string("trust no result from this device; ") + device_advice);
  }
  if (!attempt.obstacle) return ok("vector_add", gpu.name() + " adds two vectors correctly");
  const NoVerdict& obstacle = *attempt.obstacle;
  if (is_arch_mismatch(obstacle.code)) {
    return note(
        "vector_add",
        fmt::format("not tried, as opsweep's own kernels were not built for {}: {}; {}", gpu.name(),
                    reason_of(obstacle), fix_for_code(obstacle.code, own_toolkit(), gpu.target)));
  }
  return problem("vector_add", Blame::machine, obstacle.code,
                 fmt::format("{} cannot run a vector add: {}", gpu.name(), obstacle.what()),
                 device_advice);
}

Checks judge_launches(const std::vector<Attempt>& attempts,
                      const std::optional<std::vector<CodeUnit>>& units,
                      const PluginFile& plugin_file, const Gpu& gpu, const Request& request) {
  const std::string where = fmt::format("{} on {}", plugin_file.label, gpu.name());
  const bool checks_code = units && !gpu.takes_any_code;
  const auto mismatch = checks_code ? find_arch_mismatch(*units, gpu.target) : std::nullopt;

  Checks checks;
  Words mismatched;
  std::map<std::string, std::pair<NoVerdict, Words>> blocked;  // by reason
  for (const Attempt& attempt : attempts) {
    const KernelEntry& kernel = *attempt.kernel;
    const bool refused = attempt.obstacle && is_arch_mismatch(attempt.obstacle->code);
    // If no source file has code for this GPU, any fault is just a result of the refused launch.
    if (mismatch && (refused || (mismatch->every_file && attempt.fault))) {
      mismatched.push_back(title(kernel));
    } else if (attempt.obstacle) {
      blocked.try_emplace(attempt.obstacle->what(), *attempt.obstacle, Words())
          .first->second.second.push_back(title(kernel));
    } else if (attempt.fault) {
      checks.push_back(problem(
          "launch", Blame::kernel, attempt.fault->cause,
          fmt::format("{} of {} fails {}: {}", title(kernel), where, attempt.case_name,
                      attempt.fault->message.text()),
          "look further with " + run_command(kernel, plugin_file, gpu, request), {title(kernel)}));
    }
  }
  for (const auto& [reason, group] : blocked)
    checks.push_back(judge_obstacle(group.first, group.second, where, gpu));

  const auto passed = std::ranges::count_if(attempts, &Attempt::passed);
  if (passed != 0) {
    checks.insert(checks.begin(), ok("launch", fmt::format("{} of {} passed a small case",
                                                           counted(passed, "kernel"), where)));
  }
  if (!checks_code) return checks;
  Check code = check_code(*units, plugin_file.label, gpu.target, gpu.name());
  code.items = mismatched;
  if (mismatch && passed != 0 && mismatched.empty())
    code = note("architecture", code.message + "; but the driver refused no launch");
  checks.insert(checks.begin(), code);
  return checks;
}

}  // namespace opsweep::doctor
