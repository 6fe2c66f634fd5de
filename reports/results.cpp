#include "reports/results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {

const char* name_of(Status status) {
  constexpr const char* names[] = {"pass", "fail", "flaky", "skipped", "error"};
  return names[static_cast<int>(status)];
}

void KernelResult::set_status(bool replayed) {
  if (!findings.empty()) {
    const bool flaky = std::all_of(findings.begin(), findings.end(),
                                   [](const Finding& finding) { return finding.is_flaky(); });
    status = flaky ? Status::flaky : Status::fail;
    return;
  }
  if (reason_code.empty() && errors.judged == 0 && !(replayed && errors.not_judged == 0)) {
    reason_code = "nothing_judged";
    reason = errors.not_judged == 0 ? "every output was empty"
                                    : "each result is undefined, or has a bound too wide to fail";
  }
  const bool skipped = reason_code == "unsimulated" || reason_code == "no_kernel" ||
                       reason_code == "not_applicable" || reason_code == "device_too_small";
  status = reason_code.empty() ? Status::pass : skipped ? Status::skipped : Status::error;
}

void Finding::move_seed_file(const std::string& path) {
  if (seed_file.empty()) return;
  const std::string old = " replay " + shell_word(seed_file);
  if (const std::size_t at = replay.find(old); at != std::string::npos)
    replay.replace(at, old.size(), " replay " + shell_word(path.empty() ? case_name : path));
  seed_file = path;
}

void LaunchTimes::add(const LaunchTimes& other) {
  if (other.count == 0) return;
  fastest = count == 0 ? other.fastest : std::min(fastest, other.fastest);
  slowest = std::max(slowest, other.slowest);
  count += other.count;
  elements += other.elements;
  seconds += other.seconds;
}

std::vector<std::string> KernelResult::notes_on_counts() const {
  std::vector<std::string> all;
  if (varied_cases > 0) {
    all.push_back(fmt::format("results varied between runs, within the bound, in {} of {}",
                              grouped(varied_cases), counted(rerun_cases, "rerun case")));
  }
  const auto declares = [&](std::string_view start) {
    return std::ranges::any_of(declarations,
                               [&](const std::string& one) { return one.starts_with(start); });
  };
  if (3 * errors.not_judged > errors.judged && declares(".accumulates(") && !declares(".depth(")) {
    all.emplace_back(
        "over a quarter of its results were not judged; where that is because long sums have too "
        "wide a bound, .depth(fn) narrows it");
  } else if (errors.judged > 0 && errors.not_judged > errors.judged) {
    all.emplace_back(
        "over half of its results were not judged, since they are undefined or have a bound too "
        "wide to fail; a pass says nothing of those");
  }
  return all;
}

std::string KernelResult::title() const {
  return name.empty() ? op : fmt::format("{} ({}, {})", name, op, dtype);
}

int exit_code(const Results& results) {
  bool passed = false;
  bool missing = !results.complete;
  for (const KernelResult& kernel : results.kernels) {
    if (!kernel.findings.empty()) return exit_findings;
    passed = passed || kernel.status == Status::pass;
    missing = missing || kernel.status == Status::error ||
              (kernel.status == Status::skipped && kernel.asked_for);
  }
  return passed && !missing ? exit_passed : exit_no_verdict;
}

}  // namespace opsweep
