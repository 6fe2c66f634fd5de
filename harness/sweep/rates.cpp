#include "harness/sweep/rates.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"

namespace opsweep {
namespace {

// Where nothing failed, the best hope is the case with the longest sums, and then the most threads,
// among those that are cheap enough to run many times.
CaseName likeliest_to_vary(const Planner& planner, Checker& checker, std::int64_t cases) {
  const auto accepts = [&](const CaseSpec& spec) { return checker.executor().accepts(spec); };
  const auto promise = [](const CaseName& name) {
    const CaseSpec spec = spec_of(name);
    const std::int64_t size = spec.largest_tensor();
    std::int64_t terms = 1;
    for (const Shape& output : spec.outputs) {
      terms = std::max(terms, size / std::max<std::int64_t>(element_count(output), 1));
    }
    // Other families add up exactly, or to an infinity, in any order.
    return std::tuple(size > 0 && size <= 1 << 13, name.family == "dense", terms, size);
  };
  CaseName best = planner.plan(0, accepts);
  for (std::int64_t i = 1; i < std::min<std::int64_t>(cases, 200); ++i) {
    const CaseName name = planner.plan(i, accepts);
    if (promise(name) > promise(best)) best = name;
  }
  return best;
}

bool same_inputs(CaseName a, const CaseName& b) {
  a.schedule = b.schedule;
  return a.text() == b.text();
}

// The run that drew attention to the case is not among those counted, since it would bias the rate.
void rerun(const Case& c, const FaultRecord& origin, Checker& checker, std::int64_t runs,
           Rate& rate, KernelStats& total) {
  std::optional<Arrays> first_outputs;
  KernelStats own;
  while (rate.runs < runs && !own.stop_reason) {
    Verdict verdict = checker.check(checker.rerun_of(c, rate.runs + 1));
    Faults& faults = verdict.execution.faults;
    if (faults.empty() && !first_outputs) first_outputs = verdict.execution.outputs;
    if (faults.empty() && verdict.execution.outputs != first_outputs) {
      ++rate.varied;
      if (checker.kernel().declarations.deterministic) faults = {nondeterminism()};
    }
    own.cases = ++rate.runs;
    rate.failures += faults.empty() ? 0 : 1;
    total.seconds.add(verdict.seconds);
    for (const Fault& fault : faults) {
      FaultRecord record = origin;
      record.take(fault, verdict);
      own.add(record);
      const auto is_same = [&](const FaultRecord& known) { return known.fault.same_as(fault); };
      if (std::none_of(total.records.begin(), total.records.end(), is_same)) total.add(record);
    }
    own.stop_if_hanging();
  }
  for (FaultRecord& record : total.records) {
    if (!same_inputs(record.name, origin.name) || record.in_shrunk != origin.in_shrunk ||
        !record.fault.sanitizer.empty() || record.fault.cause == Cause::nondeterministic) {
      continue;
    }
    record.passes += static_cast<int>(rate.runs - rate.failures);
    record.failures += static_cast<int>(rate.failures);
  }
  total.rerun_cases += rate.runs - rate.failures > 1 ? 1 : 0;
  total.varied_cases += rate.varied > 0 ? 1 : 0;
}

}  // namespace

std::vector<Rate> measure_rates(const Assignment& assignment, Checker& checker,
                                const SweepSettings& settings, KernelStats& total) {
  const bool simulated = checker.traits().has_schedules;
  std::vector<Rate> rates{{Rate::Over::seeds, total.cases, total.failed_cases, simulated}};
  try {
    std::vector<FaultRecord> origins;
    origins.reserve(assignment.seeds.size());
    for (const Seed* seed : assignment.seeds) {
      origins.push_back({.name = seed->name, .seed = seed, .in_shrunk = is_given(seed->name)});
    }
    if (total.stop_reason) {
      origins.clear();
    } else if (origins.empty()) {
      origins.push_back({.name = total.first_failed ? *total.first_failed
                                                    : likeliest_to_vary(assignment.planner.value(),
                                                                        checker, total.cases)});
    }
    for (const FaultRecord& origin : origins) {
      const CaseName& name = origin.name;
      const Case c = origin.in_shrunk ? original_case(*origin.seed) : generate(name);
      if (const Message objection = checker.objection(c); !objection.empty()) {
        throw NoVerdict(Reason::not_applicable,
                        name.text() + " is not for this kernel: " + objection);
      }
      checker.start_afresh();
      rates.push_back({Rate::Over::reruns, 0, 0, simulated, name.text()});
      rerun(c, origin, checker, settings.cases, rates.back(), total);
    }
  } catch (const NoVerdict& obstacle) {
    total.stop_reason = obstacle;
  }
  std::erase_if(rates, [](const Rate& rate) { return rate.runs == 0; });
  return rates;
}

}  // namespace opsweep
