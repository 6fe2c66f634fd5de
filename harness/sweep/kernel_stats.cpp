#include "harness/sweep/kernel_stats.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"

namespace opsweep {
namespace {

// Each hang costs a wait. A kernel that hangs on one kind of case is worth a good many of them, and
// one that hangs on a quarter of its cases only a few.
bool hangs_too_often(std::int64_t hangs, std::int64_t cases) {
  return hangs >= 16 || (hangs >= 4 && 4 * hangs >= cases);
}

}  // namespace

void FaultRecord::take(const Fault& seen, const Verdict& verdict) {
  fault = seen;
  passes = verdict.passes;
  schedule = verdict.schedule;
  if (!in_shrunk) name.schedule = schedule;
}

void FaultRecord::set_origin(const std::string& kernel) {
  origin = in_shrunk ? Origin::other_seed : Origin::name;
  if (seed != nullptr && seed->is_of(kernel, fault.cause)) origin = Origin::own_seed;
}

std::int64_t FaultRecord::rank() const {
  if (origin == Origin::name) return number;
  return origin == Origin::own_seed ? -2 : std::int64_t{1} << 60;
}

Case FaultRecord::make_case() const {
  Case c = in_shrunk ? seed->shrunk.value() : generate(name);
  c.setup.schedule = schedule;
  return c;
}

std::int64_t FaultRecord::case_elements() const {
  const CaseSpec spec = is_given(name) ? make_case().spec() : spec_of(name);
  return spec.on_device().largest_tensor();
}

void KernelStats::add(const Verdict& verdict) {
  rerun += verdict.passes > 1 ? 1 : 0;
  varied += verdict.varied ? 1 : 0;
  seconds.add(verdict.seconds);
  errors.add(verdict.errors);
  approximate.insert(verdict.execution.approximate.begin(), verdict.execution.approximate.end());
}

void KernelStats::add(const FaultRecord& record) {
  for (FaultRecord& known : records) {
    if (!known.fault.same_as(record.fault)) continue;
    FaultRecord merged = record.origin < known.origin ? record : known;
    merged.first = known.first;
    merged.cases = known.cases + record.cases;
    merged.fault.elements = known.fault.elements + record.fault.elements;
    merged.fault.worst_ulps = std::max(known.fault.worst_ulps, record.fault.worst_ulps);
    known = std::move(merged);
    return;
  }
  records.push_back(record);
}

void KernelStats::add(const KernelStats& later) {
  cases += later.cases;
  recorded_cases += later.recorded_cases;
  elements += later.elements;
  patterns += later.patterns;
  failed_cases += later.failed_cases;
  rerun += later.rerun;
  varied += later.varied;
  if (!first_failed) first_failed = later.first_failed;
  seconds.add(later.seconds);
  launches.add(later.launches);
  errors.add(later.errors);
  approximate.insert(later.approximate.begin(), later.approximate.end());
  for (const FaultRecord& record : later.records) add(record);
  if (!obstacle) obstacle = later.obstacle;
  if (objection.empty()) objection = later.objection;
  weigh_hangs();
}

void KernelStats::weigh_hangs() {
  for (const FaultRecord& record : records) {
    if (!obstacle && record.fault.cause == Cause::timeout &&
        hangs_too_often(record.cases, cases + recorded_cases)) {
      obstacle.emplace("keeps_hanging", "it keeps hanging, so its sweep ended there");
    }
  }
}

}  // namespace opsweep
