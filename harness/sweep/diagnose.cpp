#include "harness/sweep/diagnose.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "harness/sweep/advice.hpp"
#include "harness/sweep/describe.hpp"

namespace opsweep {
namespace {

constexpr int classifying_reruns = 3;
constexpr int shrink_attempts = 600;
constexpr int tries_when_flaky = 8;

Diagnosis diagnose_one(const Sighting& sighting, Checker& checker) {
  Finding finding;
  finding.case_name = sighting.name.text();
  finding.case_elements = outline_of(sighting.name).largest_tensor();
  finding.count = sighting.cases;
  finding.elements = sighting.fault.elements;

  Failure failure{sighting.in_shrunk ? *sighting.seed->shrunk : generate(sighting.name),
                  sighting.fault};
  const bool hangs = sighting.fault.cause == Cause::timeout;
  Experiments experiments(checker, sighting.fault);
  finding.reruns = hangs ? 1 : classifying_reruns;
  for (int i = 0; i < finding.reruns; ++i)
    finding.reruns_failed += experiments.attempt(failure.c) ? 1 : 0;
  const int tries = finding.is_flaky() && !hangs ? tries_when_flaky : 1;
  experiments.try_each(tries);

  if (!sighting.in_shrunk || sighting.origin != Sighting::Origin::own_seed) {
    const auto attempt = [&](const Case& c) { return experiments.attempt(c); };
    failure = shrink(std::move(failure), attempt, shrink_attempts / tries);
  }
  // Shrinking waited less than the user asked for.
  if (hangs && failure.fault.source.empty()) failure.fault.message = sighting.fault.message;
  failure.fault.worst_ulps = sighting.fault.worst_ulps;
  describe(failure, checker.accuracy(), finding);
  finding.accepted_by = accepting_declaration(failure, checker.accuracy(), experiments);
  note_simulation(failure, experiments, finding);
  if (finding.cause == Cause::crash && finding.reruns_failed == 0) {
    finding.notes.emplace_back(
        "a fresh worker survives this case: look for static state, or for "
        "damage to the heap in an earlier one");
  }
  return {sighting, std::move(failure.c), std::move(finding)};
}

// The same shapes and layouts, filled with small whole numbers that differ from their neighbours.
Case with_ordinary_values(Case c) {
  std::int64_t count = 0;
  for (Array& input : c.inputs) {
    for (std::int64_t i = 0; i < input.size(); ++i)
      input.set(i, input.format().from_whole(2 + count++ % 61));
  }
  return c;
}

// A kernel that reads the wrong element gives a wrong value or a NaN, as it happens, and one that
// adds to its output leaves it as it was whenever it adds zero.
bool is_symptom(const Diagnosis& minor, const Diagnosis& major, Checker& checker) {
  const Cause cause = minor.finding.cause;
  Experiments experiments(checker, major.sighting.fault);
  if (&minor != &major && major.finding.accepted_by == zeroed_outputs_declaration) {
    return minor.finding.expected && experiments.passes_on_zeros(minor.shrunk);
  }
  if (cause != Cause::special_value || major.finding.cause != Cause::wrong_value) return false;
  if (!minor.finding.accepted_by.empty() &&
      minor.finding.accepted_by == major.finding.accepted_by) {
    return true;
  }
  // A fault that needs a shape or a layout, and is still there with ordinary values in that one.
  return !minor.finding.tensors.empty() && !major.finding.tensors.empty() &&
         experiments.attempt(with_ordinary_values(minor.shrunk));
}

}  // namespace

std::vector<Diagnosis> diagnose(const std::vector<Sighting>& sightings, Checker& checker,
                                const SweepSettings& settings) {
  std::vector<Diagnosis> all;
  for (const Sighting& sighting : sightings) {
    checker.override_tolerance(settings.tolerance_for(sighting.seed));
    all.push_back(diagnose_one(sighting, checker));
  }
  for (auto minor = all.begin(); minor != all.end();) {
    const auto major = std::find_if(all.begin(), all.end(), [&](const Diagnosis& other) {
      return is_symptom(*minor, other, checker);
    });
    if (major == all.end()) {
      ++minor;
      continue;
    }
    major->finding.notes.push_back(fmt::format("it also shows as {} in {}",
                                               name_of(minor->finding.cause),
                                               counted(minor->finding.count, "case")));
    minor = all.erase(minor);
  }
  // Ordinary inputs that go wrong matter more than special ones, so a report leads with them.
  std::stable_partition(all.begin(), all.end(), [](const Diagnosis& diagnosis) {
    return diagnosis.finding.cause != Cause::special_value;
  });
  return all;
}

}  // namespace opsweep
