#include "simulator/cudart/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "simulator/engine/checkers/checkers.hpp"

namespace opsweep::sim {

void Session::begin(const OpsweepSimCase& settings) {
  settings_ = settings;
  schedule_ = Schedule(settings.schedule);
  memory_.set_garbage(garbage_bytes[unsigned(settings.garbage) % garbage_bytes.size()]);
  noted_.clear();
  std::vector<Span> regions;
  regions.reserve(settings.region_count);
  for (const OpsweepSimRegion& region : std::span(settings.regions, settings.region_count)) {
    regions.push_back({.name = region.name,
                       .base = reinterpret_cast<uintptr_t>(region.base),
                       .bytes = region.bytes,
                       .element_size = region.element_size,
                       .is_input = region.read_only != 0,
                       .is_output = region.read_only == 0});
  }
  memory_.set_regions(std::move(regions));
  for (const OpsweepSimRegion& region : std::span(settings.regions, settings.region_count)) {
    const Span* span = memory_.find(reinterpret_cast<uintptr_t>(region.base), region.bytes);
    if (region.uninitialised != 0 && span != nullptr && span->shadow != nullptr)
      std::memset(span->shadow, output_garbage(memory_.garbage()), region.bytes);
  }

  checkers_.clear();
  observers_.clear();
}

// The checkers are made for a case's first launch, since between cases there is seldom one.
LaunchContext Session::context() {
  if (checkers_.empty()) make_checkers();
  return {memory_, observers_, *this, settings_.step_budget, schedule_};
}

void Session::make_checkers() {
  // A GPU refuses a misaligned address before it looks at where that leads.
  for (const auto make : {make_alignment_checker, make_bounds_checker, make_input_checker,
                          make_barrier_checker, make_race_checker, make_uninitialised_checker}) {
    observers_.push_back(checkers_.emplace_back(make()).get());
  }
}

void Session::end() {
  // A copy can put garbage in an output with no launch at all.
  if (checkers_.empty()) make_checkers();
  for (Observer* observer : observers_) observer->on_case_end(memory_, *this);
  OpsweepSimCase defaults{};
  defaults.step_budget = uint64_t{1} << 32;
  defaults.fuse = 1;
  begin(defaults);
}

void Session::report(const Finding& finding) {
  const bool is_note =
      finding.kind == "fused" || finding.kind == "approximate" || finding.kind == "input_written";
  if (is_note) {
    const std::string& key = finding.kind == "approximate" ? finding.message : finding.kind;
    if (std::find(noted_.begin(), noted_.end(), key) != noted_.end()) return;
    noted_.push_back(key);
  }
  if (settings_.on_finding != nullptr) {
    const std::string file(finding.source.file);
    const std::string other_file(finding.other_source.file);
    const OpsweepSimFinding plain{
        finding.kind.c_str(), finding.message.c_str(), finding.kernel.c_str(),   file.c_str(),
        finding.source.line,  other_file.c_str(),      finding.other_source.line};
    settings_.on_finding(&plain, settings_.context);
  } else if (!is_note) {
    fmt::print(stderr, "opsweep simulator: {}: {}\n", finding.kind, finding.message);
  }
}

}  // namespace opsweep::sim
