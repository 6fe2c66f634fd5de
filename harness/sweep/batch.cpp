#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"

namespace opsweep {
namespace {

// The first and the latest of the cases that a worker has run.
class History {
 public:
  const std::vector<CaseName>& names() const { return names_; }

  void add(const CaseName& name, const Execution& execution) {
    if (names_.size() == 2) names_.pop_back();
    names_.push_back(name);
    if (execution.worker_ended) names_.clear();
  }

 private:
  std::vector<CaseName> names_;
};

// A fix may cure the shrunk case and not the whole one, so both are run. They count as one.
void run_seed(const Seed& seed, Checker& checker, const SweepSettings& settings, History& history,
              Tally& tally) {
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
    if (seed.after) checker.start_afresh(seed.after);
    const Verdict verdict = checker.check(c, settings.reruns);
    tally.add(verdict);
    const std::vector<CaseName> earlier = seed.after ? std::vector{*seed.after} : history.names();
    if (!shrunk) history.add(seed.name, verdict.execution);
    elements = c.outline().largest_tensor();
    for (const Fault& fault : verdict.execution.faults) {
      Sighting sighting{fault, seed.name, &seed, shrunk};
      sighting.earlier = earlier;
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
                 const SweepSettings& settings, History& history, Tally& tally) {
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
  for (const Fault& fault : verdict.execution.faults) {
    tally.add(Sighting{.fault = fault, .name = name, .earlier = history.names()});
  }
  history.add(name, verdict.execution);
}

}  // namespace

std::int64_t batch_size(const SweepSettings& settings, std::int64_t kernels) {
  // Enough batches to keep many jobs busy, and each long enough to be worth a worker's start.
  const bool quick_start = settings.device.simulated();
  return std::clamp<std::int64_t>(settings.cases * kernels / 64, quick_start ? 50 : 500,
                                  quick_start ? 1000 : 20'000);
}

Tally run_batch(std::int64_t batch, std::int64_t size, const Assignment& assignment,
                Checker& checker, const SweepSettings& settings,
                const std::function<bool()>& abandoned) {
  Tally tally;
  History history;
  checker.start_afresh();
  const std::int64_t first = batch == 0 ? 0 : (batch - 1) * size;
  const std::int64_t end =
      batch == 0 ? std::ssize(assignment.seeds) : std::min(first + size, settings.cases);
  try {
    for (std::int64_t i = first; i < end && !tally.obstacle && !abandoned(); ++i) {
      if (batch == 0) {
        run_seed(*assignment.seeds[i], checker, settings, history, tally);
      } else {
        run_planned(i, assignment.planner.value(), checker, settings, history, tally);
      }
      tally.weigh_hangs();
    }
  } catch (const NoVerdict& obstacle) {
    tally.obstacle = obstacle;
  } catch (const std::bad_alloc&) {
    tally.obstacle.emplace("out_of_memory", "the host has too little memory for a case");
  }
  return tally;
}

}  // namespace opsweep
