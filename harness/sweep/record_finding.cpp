#include "harness/sweep/record_finding.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/record/given.hpp"

namespace opsweep {
namespace {

// A fault is on file if its own seed shows it again, or might have but for its being rare.
const Seed* already_on_file(const Diagnosis& diagnosis, const Assignment& assignment,
                            const SweepSettings& settings) {
  const FaultRecord& record = diagnosis.record;
  if (settings.runs_given()) return nullptr;
  if (settings.is_replay() || record.origin == FaultRecord::Origin::own_seed) return record.seed;
  for (const Seed* seed : assignment.seeds) {
    if (diagnosis.reruns > 0 && seed->is_of(assignment.kernel->name, record.fault.cause)) {
      return seed;
    }
  }
  return nullptr;
}

// A given case's name does not replay it, and the seed file that it came from does.
std::string replayed_word(const FaultRecord& record, const Finding& finding) {
  if (!finding.seed_file.empty()) return finding.seed_file;
  const bool on_file = is_given(record.name) && !record.seed->path.empty();
  return on_file ? record.seed->path.string() : finding.case_name;
}

}  // namespace

std::string replay_command(const Diagnosis& diagnosis, const Finding& finding,
                           const KernelEntry& kernel, const SweepSettings& settings) {
  std::vector<std::string> words{settings.program, "replay"};
  if (finding.seed_file.empty() && diagnosis.after) words.push_back(diagnosis.after->text());
  words.push_back(replayed_word(diagnosis.record, finding));
  const Plugin& plugin = *kernel.plugin;
  if (!plugin.impl.empty()) words.insert(words.end(), {"--impl", plugin.impl});
  for (const std::string& flag : plugin.flags) {
    const bool own_option = flag.starts_with("-I") || flag.starts_with("-D");
    words.push_back(own_option && flag.size() > 2 ? flag : "--nvcc-flag=" + flag);
  }
  if (kernel.has_rivals) words.insert(words.end(), {"--kernel", kernel.name});
  if (finding.gpu) {
    words.insert(words.end(),
                 {"--device", fmt::format("{}:{}", settings.device.info.kind, *finding.gpu)});
  } else if (!settings.device_flag.empty()) {
    words.insert(words.end(), {"--device", settings.device_flag});
  }
  if (const auto& tolerance = settings.tolerance) {
    words.insert(words.end(), {"--rtol", fmt::format("{}", tolerance->rtol), "--atol",
                               fmt::format("{}", tolerance->atol)});
  }
  if (finding.cause == Cause::timeout && settings.timeout != SweepSettings().timeout) {
    words.insert(words.end(), {"--timeout", fmt::format("{}s", settings.timeout)});
  }
  if (!finding.sanitizer.empty()) words.emplace_back("--sanitize");
  if (diagnosis.reruns > 0)
    words.insert(words.end(), {"--reruns", std::to_string(diagnosis.reruns)});
  std::transform(words.begin(), words.end(), words.begin(), shell_word);
  return join(words, " ");
}

std::string record_finding(const Diagnosis& diagnosis, Finding& finding,
                           const Assignment& assignment, const SweepSettings& settings,
                           bool needs_file) {
  const KernelEntry& kernel = *assignment.kernel;

  std::string trouble;
  if (const Seed* seed = already_on_file(diagnosis, assignment, settings)) {
    finding.seed_file = seed->path;
    finding.identity.was_on_file = true;
  } else if (settings.seed_folder && needs_file) {
    const Seed fresh{{},
                     kernel.name,
                     kernel.plugin->impl,
                     name_of(finding.cause),
                     diagnosis.record.name,
                     diagnosis.shrunk,
                     settings.tolerance,
                     diagnosis.after,
                     diagnosis.reruns};
    try {
      finding.seed_file = write_seed(*settings.seed_folder, fresh,
                                     {finding, settings.device.on(diagnosis.record.gpu).info,
                                      kernel.plugin->flags, kernel.declarations.spelled});
    } catch (const BadInput& error) {
      trouble = error.what();
    }
  }
  finding.replay = replay_command(diagnosis, finding, kernel, settings);
  return trouble;
}

}  // namespace opsweep
