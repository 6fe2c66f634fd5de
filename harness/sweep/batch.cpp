#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t batch_cases = 20;

// A fix may cure the shrunk case and not the whole one, so both are run. They count as one.
void run_seed(const Seed& seed, Checker& checker, const SweepSettings& settings, Tally& tally) {
  checker.override_tolerance(settings.tolerance_for(&seed));
  Faults seen;
  std::optional<std::int64_t> elements;
  for (const bool shrunk : {true, false}) {
    if ((shrunk && !seed.shrunk) || has_cause(seen, Cause::timeout)) continue;
    const Stopwatch clock;
    const Case c = shrunk ? *seed.shrunk : generate(seed.name);
    tally.seconds.generate += clock.seconds();
    if (const std::string objection = checker.objection(c); !objection.empty()) {
      tally.objection = objection;
      continue;
    }
    const Verdict verdict = checker.check(c, settings.reruns);
    tally.add(verdict);
    elements = c.outline().largest_tensor();
    for (const Fault& fault : verdict.execution.faults) {
      Sighting sighting{fault, seed.name, &seed, shrunk};
      if (shrunk) sighting.origin = Sighting::Origin::other_seed;
      if (seed.is_of(checker.kernel().name, fault.cause))
        sighting.origin = Sighting::Origin::own_seed;
      if (const Fault* known = find_fault(seen, fault)) {
        sighting.cases = 0;
        sighting.fault.elements = std::max<std::int64_t>(fault.elements - known->elements, 0);
      }
      seen.push_back(fault);
      tally.add(sighting);
    }
  }
  if (!elements) return;
  ++tally.recorded_cases;
  if (settings.is_replay()) tally.elements += *elements;
}

void run_planned(std::int64_t index, const Planner& planner, Checker& checker,
                 const SweepSettings& settings, Tally& tally) {
  checker.override_tolerance(settings.tolerance);
  const Stopwatch clock;
  const CaseName name = planner.plan(
      index, [&](const Outline& outline) { return checker.runner().accepts(outline); });
  const Case c = generate(name);
  tally.seconds.generate += clock.seconds();
  const Verdict verdict = checker.check(c, settings.reruns);
  tally.add(verdict);
  ++tally.cases;
  tally.elements += c.outline().largest_tensor();
  for (const Fault& fault : verdict.execution.faults) tally.add(Sighting{fault, name});
}

}  // namespace

std::int64_t batch_count(const SweepSettings& settings) {
  return 1 + (settings.cases + batch_cases - 1) / batch_cases;
}

Tally run_batch(std::int64_t batch, const Assignment& assignment, Checker& checker,
                const SweepSettings& settings, const std::function<bool()>& abandoned) {
  Tally tally;
  const std::int64_t first = batch == 0 ? 0 : (batch - 1) * batch_cases;
  const std::int64_t end =
      batch == 0 ? std::ssize(assignment.seeds) : std::min(first + batch_cases, settings.cases);
  try {
    for (std::int64_t i = first; i < end && !tally.has_ended() && !abandoned(); ++i) {
      if (batch == 0) {
        run_seed(*assignment.seeds[i], checker, settings, tally);
      } else {
        run_planned(i, assignment.planner.value(), checker, settings, tally);
      }
    }
  } catch (const NoVerdict& obstacle) {
    tally.obstacle = obstacle;
  } catch (const std::bad_alloc&) {
    tally.obstacle.emplace("out_of_memory", "the host has too little memory for a case");
  }
  return tally;
}

}  // namespace opsweep
