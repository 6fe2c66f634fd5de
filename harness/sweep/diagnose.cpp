#include "harness/sweep/diagnose.hpp"

#include <fmt/core.h>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "harness/shrink/steps.hpp"
#include "harness/sweep/describe.hpp"

namespace opsweep {
namespace {

constexpr int classifying_reruns = 3;
constexpr int shrink_attempts = 600;
constexpr int tries_when_flaky = 8;
constexpr int most_hangs_in_shrinking = 4;

// Runs variations of a failing case to see which of them show the same fault.
class Experiments {
 public:
  Experiments(Checker& checker, const Fault& fault) : checker_(checker), fault_(fault) {}

  std::optional<Fault> attempt(const Case& c) {
    if (hangs_ >= most_hangs_in_shrinking) return std::nullopt;
    for (int i = 0; i < tries; ++i) {
      if (!run(c)) return std::nullopt;
      if (const Fault* same = find_fault(last_.faults, fault_)) return *same;
    }
    return std::nullopt;
  }

  bool passes(const Case& c) { return run(c) && last_.faults.empty(); }
  const Execution& last() const { return last_; }

  int tries = 1;

 private:
  // False where the kernel does not take the case, or gives no verdict on it.
  bool run(const Case& c) {
    last_ = {};
    try {
      // A crash must be this case's own doing, and not an earlier one's damage to the heap.
      if (fault_.cause == Cause::crash) checker_.runner().restart();
      if (!checker_.objection(c).empty()) return false;
      last_ = checker_.check(c).execution;
    } catch (const NoVerdict&) {
      return false;
    }
    hangs_ += find_fault(last_.faults, make_fault(Cause::timeout, "")) != nullptr ? 1 : 0;
    return true;
  }

  Checker& checker_;
  const Fault& fault_;
  Execution last_;
  int hangs_ = 0;
};

// A kernel that loses its tail passes on every multiple of some width.
std::string accepting_width(const Case& c, Experiments& experiments) {
  const Shape extents = c.op->frame(shapes_of(c.inputs)).extents;
  if (extents.empty() || c.outline().broadcasts() || element_count(extents) > 4096) return {};
  const int last = static_cast<int>(extents.size()) - 1;
  for (std::int64_t width = 2; width <= 1024; width *= 2) {
    if (extents[last] % width == 0) continue;
    const auto passes = [&](std::int64_t times) {
      return experiments.passes(with_window(c, last, 0, (extents[last] / width + times) * width));
    };
    if (passes(1) && passes(2) && passes(3)) return fmt::format(".multiple_of(0, -1, {})", width);
  }
  return {};
}

std::string accepting_declaration(const Failure& failure, Checker& checker,
                                  Experiments& experiments) {
  const Case& c = failure.c;
  const Cause cause = failure.fault.cause;
  if (cause == Cause::uninitialized_read && failure.fault.mismatch) return ".zeroed_outputs()";
  if (cause == Cause::launch_error && c.inputs[0].size() == 0) {
    return ".accepts([](const opsweep::Call& c) { return c.input(0).size() > 0; })";
  }
  if (cause == Cause::unwritten_output || cause == Cause::out_of_bounds) {
    return accepting_width(c, experiments);
  }
  if (failure.fault.mismatch && experiments.attempt(c) && experiments.last().outputs) {
    std::string declaration =
        accepting_accuracy(failure, *experiments.last().outputs, checker.accuracy());
    if (!declaration.empty()) return declaration;
  }
  // Shrinking has already made finite every value that the fault can do without.
  return c.is_finite() ? "" : ".finite_inputs()";
}

void note_simulation(const Failure& failure, Experiments& experiments, Finding& finding) {
  if (!failure.fault.mismatch || !experiments.attempt(failure.c)) return;
  const Execution failed = experiments.last();
  const auto& error = failure.fault.mismatch->error;
  const bool marginal = failure.fault.cause == Cause::wrong_step || (error && error->ulps < 16);
  if (marginal && !failed.approximate.empty()) {
    finding.notes.push_back(
        fmt::format("it uses {}, which a GPU may round otherwise than the simulator",
                    join({failed.approximate.begin(), failed.approximate.end()}, ", ")));
  }
  Case unfused = failure.c;
  unfused.setup.fuse = false;
  if (failed.fused && experiments.passes(unfused)) {
    finding.notes.emplace_back("this input passes if no multiply and add are fused (-fmad=false)");
  }
}

std::string replay_command(const std::string& target, const KernelEntry& kernel,
                           const SweepSettings& settings, const Finding& finding) {
  std::vector<std::string> words{settings.program, "replay", target};
  const Plugin& plugin = *kernel.plugin;
  if (!plugin.impl.empty()) words.insert(words.end(), {"--impl", plugin.impl});
  for (const std::string& flag : plugin.flags) {
    const bool own_option = flag.starts_with("-I") || flag.starts_with("-D");
    words.push_back(own_option && flag.size() > 2 ? flag : "--nvcc-flag=" + flag);
  }
  if (kernel.has_rivals) words.insert(words.end(), {"--kernel", kernel.name});
  if (!settings.device_flag.empty()) words.insert(words.end(), {"--device", settings.device_flag});
  if (const auto& tolerance = settings.tolerance) {
    words.insert(words.end(), {"--rtol", fmt::format("{}", tolerance->rtol), "--atol",
                               fmt::format("{}", tolerance->atol)});
  }
  if (finding.cause == Cause::timeout && settings.timeout != SweepSettings().timeout) {
    words.insert(words.end(), {"--timeout", fmt::format("{}s", settings.timeout)});
  }
  if (finding.is_flaky()) words.insert(words.end(), {"--reruns", "100"});
  std::transform(words.begin(), words.end(), words.begin(), shell_word);
  return join(words, " ");
}

// A fault is on file if a seed shows it again, or might have but for its being flaky.
const Seed* already_on_file(const Sighting& sighting, const Assignment& assignment,
                            const Finding& finding) {
  if (sighting.seed != nullptr) return sighting.seed;
  for (const Seed* seed : assignment.seeds) {
    if (finding.is_flaky() && seed->kernel == assignment.kernel->name &&
        seed->cause == name_of(finding.cause)) {
      return seed;
    }
  }
  return nullptr;
}

}  // namespace

Diagnosis diagnose(const Sighting& sighting, const Assignment& assignment, Checker& checker,
                   const SweepSettings& settings) {
  const KernelEntry& kernel = *assignment.kernel;
  Diagnosis diagnosis;
  Finding& finding = diagnosis.finding;
  finding.case_name = sighting.name.text();
  finding.case_elements = outline_of(sighting.name).largest_tensor();
  finding.count = sighting.cases;
  finding.elements = sighting.fault.elements;

  checker.override_tolerance(settings.tolerance_for(sighting.seed));
  Failure failure{sighting.in_shrunk ? *sighting.seed->shrunk : generate(sighting.name),
                  sighting.fault};
  Experiments experiments(checker, sighting.fault);
  finding.reruns = sighting.fault.cause == Cause::timeout ? 1 : classifying_reruns;
  for (int i = 0; i < finding.reruns; ++i)
    finding.reruns_failed += experiments.attempt(failure.c) ? 1 : 0;
  if (finding.is_flaky() && sighting.fault.cause != Cause::timeout)
    experiments.tries = tries_when_flaky;

  if (!sighting.in_shrunk) {
    const auto attempt = [&](const Case& c) { return experiments.attempt(c); };
    failure = shrink(std::move(failure), attempt, shrink_attempts / experiments.tries);
  }
  if (failure.fault.cause == Cause::timeout && failure.fault.source.empty()) {
    failure.fault.message = sighting.fault.message;  // shrinking waited less than the user asked
  }
  failure.fault.worst_ulps = sighting.fault.worst_ulps;
  describe(failure, checker.accuracy(), finding);
  finding.accepted_by = accepting_declaration(failure, checker, experiments);
  note_simulation(failure, experiments, finding);
  if (finding.cause == Cause::crash && finding.reruns_failed == 0) {
    finding.notes.emplace_back(
        "a fresh worker survives this case: look for static state, or for "
        "damage to the heap in an earlier one");
  }

  if (const Seed* seed = already_on_file(sighting, assignment, finding)) {
    finding.seed_file = seed->path;
  } else if (settings.seed_folder) {
    const Seed fresh{
        {},        kernel.name,       kernel.plugin->impl, name_of(finding.cause), sighting.name,
        failure.c, settings.tolerance};
    try {
      finding.seed_file = write_seed(
          *settings.seed_folder, fresh,
          {finding, settings.device.info, kernel.plugin->flags, kernel.declarations.spelled});
    } catch (const BadInput& error) {
      diagnosis.record_error = error.what();
    }
  }
  finding.replay = replay_command(finding.seed_file.empty() ? finding.case_name : finding.seed_file,
                                  kernel, settings, finding);
  return diagnosis;
}

}  // namespace opsweep
