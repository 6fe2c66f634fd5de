#include "harness/diagnose/evidence.hpp"

#include "harness/diagnose/experiments.hpp"
#include "harness/diagnose/root_cause.hpp"
#include "harness/diagnose/symptoms.hpp"
#include "harness/shrink/resize.hpp"

namespace opsweep {
namespace {

constexpr double far_wrong_ulps = 16;

// The same shapes, layouts and signs, with small integers that differ from their neighbours.
Case with_ordinary_values(Case c) {
  std::int64_t count = 0;
  for (Array& input : c.inputs) {
    for (std::int64_t i = 0; i < input.size(); ++i) {
      const std::int64_t magnitude = 31 - 9 * count++ % 29;
      input.set(i, input.format().from_int64(
                       (input[i] & input.format().sign_bit()) != 0 ? -magnitude : magnitude));
    }
  }
  return made_consistent(std::move(c));
}

// The tools that could see a fault which hides this one, or is this one with its source line.
std::vector<const char*> tools_for(const Finding& finding) {
  if (finding.cause == Cause::out_of_bounds || finding.cause == Cause::misaligned)
    return finding.sanitizer.empty() ? std::vector{"memcheck"} : std::vector<const char*>();
  if (!hides(Cause::bad_sync, finding.cause)) return {};
  return {"synccheck", "racecheck", "initcheck"};
}

}  // namespace

std::vector<std::string> gather_evidence(const Diagnosis& diagnosis, Checker& checker) {
  const Case& c = diagnosis.shrunk;
  const Cause cause = diagnosis.finding.cause;
  std::set<std::string> signs;
  const auto add_faults = [&](const Faults& faults) {
    for (const Fault& fault : faults) {
      if (hides(fault.cause, cause) || fault.cause == Cause::out_of_bounds ||
          !fault.sanitizer.empty())
        signs.insert(evidence::shows(fault.cause, fault.site, fault.sanitizer));
    }
  };
  for (const char* tool : tools_for(diagnosis.finding)) {
    if (checker.device().sanitizer.empty() || diagnosis.finding.sanitizer == tool) continue;
    Fault wanted;
    wanted.sanitizer = tool;
    Experiments watched(checker, wanted);
    watched.attempt(c);
    add_faults(watched.last().faults);
  }

  Experiments experiments(checker, make_fault(Cause::wrong_value, ""));
  if (diagnosis.after) experiments.isolate(diagnosis.after);
  if (is_of_outputs(cause)) {
    if (c.setup.nonblocking_stream) signs.insert(evidence::needs_nonblocking_stream);
    // One poison may give the same NaN in the shadow state, and so pass for a plain wrong result.
    const Case other = with_other_poison(c);
    for (const Case& poisoned : {other, with_other_poison(other)}) {
      experiments.attempt(poisoned);
      const Execution& last = experiments.last();
      if (last.values_spoiled || !checker.traits().has_schedules) add_faults(last.faults);
    }
  }
  if (diagnosis.finding.expected && experiments.passes_on_zeros(c))
    signs.insert(evidence::passes_on_zeros);
  if (cause == Cause::special_value || cause == Cause::wrong_step) {
    // If ordinary values in their place go far wrong too, the special ones are not to blame.
    // A kernel that reads between strided elements gets a NaN from one kind of poison.
    Case ordinary = with_ordinary_values(c);
    for (int kind = 0; kind < poison_patterns; ++kind, ordinary = with_other_poison(ordinary)) {
      const auto fault = experiments.attempt(ordinary);
      if (fault && fault->worst_ulps > far_wrong_ulps)
        signs.insert(evidence::wrong_on_ordinary_values);
    }
  }
  return {signs.begin(), signs.end()};
}

}  // namespace opsweep
