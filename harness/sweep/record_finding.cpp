#include "harness/sweep/record_finding.hpp"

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

std::string record_finding(const Diagnosis& diagnosis, Finding& finding,
                           const Assignment& assignment, const SweepSettings& settings,
                           bool needs_file) {
  const KernelEntry& kernel = *assignment.kernel;

  std::string write_error;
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
                                      kernel.plugin->flags, kernel.declarations.list});
    } catch (const BadInput& error) {
      write_error = error.what();
    }
  }
  if (settings.replay_command) {
    finding.replay = settings.replay_command(
        {kernel, finding, replayed_word(diagnosis.record, finding),
         finding.seed_file.empty() ? diagnosis.after : std::nullopt, diagnosis.reruns},
        settings);
  }
  return write_error;
}

}  // namespace opsweep
