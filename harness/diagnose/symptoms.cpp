#include "harness/diagnose/symptoms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/text.hpp"

namespace opsweep {
namespace {

constexpr double most_ulps_offered = 64;
constexpr std::string_view note_start = "it also shows as ";

// A kernel that reads the wrong element gives a wrong value or a NaN, as it happens, and one that
// adds to its output leaves it as it was whenever it adds zero.
bool is_symptom(const Finding& minor, const Finding& major) {
  const auto has = [&](const std::string& sign) {
    return std::ranges::count(minor.identity.evidence, sign) > 0;
  };
  const bool shows_major = has(evidence::shows(major.cause, major.identity.site, major.sanitizer));
  if (!major.sanitizer.empty()) {
    // The plain run and each tool see a case apart, so their faults meet only here.
    const bool same_unplaced =
        minor.cause == major.cause && minor.source.empty() && minor.sanitizer.empty();
    return (same_unplaced || hides(major.cause, minor.cause)) && shows_major;
  }
  // On a GPU it may show too seldom in one case to be blamed there. Shrinking kept the stream.
  if (major.cause == Cause::wrong_stream) return has(evidence::needs_nonblocking_stream);
  if (major.accepted_by == zeroed_outputs_declaration) return has(evidence::passes_on_zeros);
  if (major.cause == Cause::uninitialized_read || major.cause == Cause::bad_sync)
    return is_of_outputs(minor.cause) && shows_major;
  if (major.cause != Cause::wrong_value) return false;
  if (minor.cause != Cause::special_value && minor.cause != Cause::wrong_step) return false;
  return (!minor.accepted_by.empty() && minor.accepted_by == major.accepted_by) ||
         has(evidence::wrong_on_ordinary_values);
}

// One note for each cause. Two faults may share cases, so their counts do not add up.
void note_symptom(Finding& major, const Finding& minor) {
  const std::string start = fmt::format("{}{} in ", note_start, name_of(minor.cause));
  const auto known = std::ranges::find_if(
      major.notes, [&](const std::string& note) { return note.starts_with(start); });
  if (known == major.notes.end())
    return major.notes.push_back(start + counted(minor.count, "case"));
  std::int64_t count = 0;
  for (const unsigned char letter : known->substr(start.size())) {
    if (std::isdigit(letter) != 0) count = 10 * count + (letter - '0');
  }
  *known = fmt::format("{}at least {}", start, counted(std::max(count, minor.count), "case"));
}

}  // namespace

std::string evidence::shows(Cause cause, const std::string& site, const std::string& sanitizer) {
  return fmt::format("shows {} at '{}'{}{}", name_of(cause), site,
                     sanitizer.empty() ? "" : " under ", sanitizer);
}

std::string ulps_declaration(double worst_ulps) {
  return worst_ulps <= most_ulps_offered ? fmt::format(".ulps({})", worst_ulps) : "";
}

void raise_worst_ulps(Finding& finding, double worst_ulps) {
  double& worst = finding.identity.worst_ulps;
  worst = std::max(worst, worst_ulps);
  if (finding.accepted_by.starts_with(".ulps(")) finding.accepted_by = ulps_declaration(worst);
}

std::vector<Finding> fold_symptoms(std::vector<Finding>& findings) {
  std::vector<Finding> symptoms;
  for (auto minor = findings.begin(); minor != findings.end();) {
    const auto major = std::ranges::find_if(findings, [&](const Finding& other) {
      return &other != &*minor && is_symptom(*minor, other);
    });
    if (major == findings.end()) {
      ++minor;
      continue;
    }
    note_symptom(*major, *minor);
    symptoms.push_back(std::move(*minor));
    minor = findings.erase(minor);
  }
  // Ordinary inputs that go wrong matter more than special ones, so a report leads with them.
  std::stable_partition(findings.begin(), findings.end(), [](const Finding& finding) {
    return finding.cause != Cause::special_value;
  });
  return symptoms;
}

void drop_symptom_notes(Finding& finding) {
  std::erase_if(finding.notes,
                [](const std::string& note) { return note.starts_with(note_start); });
}

}  // namespace opsweep
