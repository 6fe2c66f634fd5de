#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"
#include "harness/sweep/pipeline.hpp"
#include "harness/sweep/sanitize.hpp"
#include "harness/system/stop.hpp"

namespace opsweep {
namespace {

class Cases {
 public:
  Cases(Checker& checker, const SweepSettings& settings, Tally& tally)
      : checker_(checker), settings_(settings), tally_(tally), to_sanitize_(checker) {}

  // A fix may cure the shrunk case and not the whole one, so both are run. They count as one.
  void run_seed(const Seed& seed) {
    checker_.override_tolerance(settings_.tolerance_for(&seed));
    Faults seen;
    std::optional<std::int64_t> elements;
    for (const bool shrunk : {true, false}) {
      if ((shrunk ? !seed.shrunk : is_given(seed.name)) || has_cause(seen, Cause::timeout))
        continue;
      const Stopwatch clock;
      const Case c = shrunk ? *seed.shrunk : generate(seed.name);
      tally_.seconds.generate += clock.seconds();
      if (const std::string objection = checker_.objection(c); !objection.empty()) {
        tally_.objection = objection;
        continue;
      }
      if (seed.after) checker_.start_afresh(seed.after);
      Sighting sighting{.name = seed.name, .seed = &seed, .in_shrunk = shrunk};
      sighting.earlier = seed.after ? std::vector{*seed.after} : history_.names();
      checker_.runner().take_up(seed.name, shrunk ? seed.path : Path());
      const Verdict verdict = checker_.check(c, std::max(settings_.reruns, seed.reruns));
      if (!shrunk) history_.add(seed.name, verdict.execution);
      elements = c.outline().on_device().largest_tensor();
      count(c, *elements, verdict, sighting);
      for (const Fault& fault : verdict.execution.faults) {
        sighting.take(fault, verdict);
        sighting.rank(checker_.kernel().name);
        const Fault* known = find_fault(seen, fault);
        sighting.cases = known != nullptr ? 0 : 1;
        if (known != nullptr) {
          sighting.fault.elements = std::max<std::int64_t>(fault.elements - known->elements, 0);
        }
        seen.push_back(fault);
        tally_.add(sighting);
      }
    }
    if (!elements) return;
    ++tally_.recorded_cases;
    if (settings_.is_replay()) tally_.elements += *elements;
  }

  void run_planned(const Batch& batch, const Planner& planner, Crew& crew,
                   const std::function<bool()>& give_up) {
    checker_.override_tolerance(settings_.tolerance);
    Pipeline pipeline(batch, planner, checker_, settings_, crew);
    while (!tally_.obstacle) {
      const std::optional<Checked> checked = pipeline.next(give_up);
      if (!checked) return;
      add(*checked);
      tally_.weigh_hangs();
    }
  }

  void sanitize() { to_sanitize_.run(tally_); }

 private:
  void add(const Checked& checked) {
    const Verdict& verdict = checked.verdict;
    Sighting sighting{.name = checked.name,
                      .earlier = checked.earlier,
                      .number = checked.number,
                      .first = checked.number};
    count(checked.c, checked.elements, verdict, sighting);
    ++tally_.cases;
    tally_.elements += checked.elements;
    tally_.patterns += patterns_in(checked.name);
    if (verdict.execution.faults.empty()) return;
    for (const Fault& fault : verdict.execution.faults) {
      sighting.take(fault, verdict);
      tally_.add(sighting);
    }
    ++tally_.failed_cases;
    if (!tally_.first_failed) tally_.first_failed = sighting.name;
  }

  void count(const Case& c, std::int64_t elements, const Verdict& verdict, Sighting& origin) {
    tally_.add(verdict);
    if (verdict.execution.fairly_timed && checker_.device().info.kind == "cuda") {
      const double seconds = verdict.execution.device_seconds;
      tally_.launches.add({1, elements, seconds, seconds, seconds});
    }
    origin.schedule = c.setup.schedule;
    origin.gpu = checker_.device().info.index;
    to_sanitize_.add(origin, verdict.execution);
  }

  Checker& checker_;
  const SweepSettings& settings_;
  Tally& tally_;
  History history_;
  SanitizerQueue to_sanitize_;
};

}  // namespace

Tally run_batch(const Batch& batch, const Assignment& assignment, Checker& checker,
                const SweepSettings& settings, Crew& crew, const std::function<bool()>& give_up) {
  Tally tally;
  Cases work(checker, settings, tally);
  checker.start_afresh();
  // Of the shards, the first alone replays what is recorded, so that it counts once.
  const bool recorded = batch.first == recorded_position;
  const std::int64_t seeds = settings.shard.number == 1 ? std::ssize(assignment.seeds) : 0;
  try {
    for (std::int64_t i = 0; recorded && i < seeds && !tally.obstacle && !give_up(); ++i) {
      work.run_seed(*assignment.seeds[i]);
      tally.weigh_hangs();
    }
    if (!recorded) work.run_planned(batch, assignment.planner.value(), crew, give_up);
    // Cases that count must have had every check, even where the budget has run out.
    if (!tally.obstacle && !settings.device.sanitizer.empty() && (!give_up() || settings.budget))
      work.sanitize();
  } catch (const NoVerdict& obstacle) {
    tally.obstacle = obstacle;
  } catch (const Stopped&) {
    return tally;
  } catch (const std::bad_alloc&) {
    tally.obstacle.emplace("out_of_memory", "the host has too little memory for a case");
  }
  return tally;
}

}  // namespace opsweep
