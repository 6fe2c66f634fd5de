#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"
#include "harness/sweep/sanitize.hpp"
#include "harness/system/stop.hpp"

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

// A sweep reruns a few small cases unasked, to see whether results vary. Sums are the likeliest to.
bool is_spot_checked(const CaseName& name, const Outline& outline) {
  const auto is_sum = [&](const Shape& output) {
    return element_count(output) < outline.largest_tensor();
  };
  const bool sums = std::any_of(outline.outputs.begin(), outline.outputs.end(), is_sum);
  return outline.largest_tensor() <= 1 << 13 &&
         Random(Key(name.seed).with("rerun")).one_in(sums ? 3 : 16);
}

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
      const Verdict verdict = check(c, std::max(settings_.reruns, seed.reruns), sighting);
      elements = c.outline().on_device().largest_tensor();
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

  void run_planned(std::int64_t index, const Planner& planner) {
    checker_.override_tolerance(settings_.tolerance);
    const Stopwatch clock;
    const CaseName name = planner.plan(
        index, [&](const Outline& outline) { return checker_.runner().accepts(outline); });
    const Case c = generate(name);
    const Outline outline = c.outline();
    tally_.seconds.generate += clock.seconds();
    // A rate needs every case to have had the same chance to fail.
    const bool spot_check =
        settings_.purpose == SweepSettings::Purpose::sweep && is_spot_checked(name, outline);
    Sighting sighting{.name = name, .earlier = history_.names(), .number = index, .first = index};
    const Verdict verdict = check(c, std::max(settings_.reruns, spot_check ? 1 : 0), sighting);
    ++tally_.cases;
    tally_.elements += outline.on_device().largest_tensor();
    tally_.patterns += patterns_in(name);
    if (verdict.execution.faults.empty()) return;
    for (const Fault& fault : verdict.execution.faults) {
      sighting.take(fault, verdict);
      tally_.add(sighting);
    }
    ++tally_.failed_cases;
    if (!tally_.first_failed) tally_.first_failed = sighting.name;
  }

  void sanitize() { to_sanitize_.run(tally_); }

 private:
  Verdict check(const Case& c, int reruns, Sighting& origin) {
    checker_.runner().take_up(origin.name, origin.in_shrunk ? origin.seed->path : Path());
    Verdict verdict = checker_.check(c, reruns);
    tally_.add(verdict);
    if (verdict.execution.fairly_timed && checker_.device().info.kind == "cuda") {
      const double seconds = verdict.execution.device_seconds;
      tally_.launches.add({1, c.outline().on_device().largest_tensor(), seconds, seconds, seconds});
    }
    origin.schedule = c.setup.schedule;
    origin.gpu = checker_.device().info.index;
    to_sanitize_.add(origin, verdict.execution);
    if (!origin.in_shrunk) history_.add(origin.name, verdict.execution);
    return verdict;
  }

  Checker& checker_;
  const SweepSettings& settings_;
  Tally& tally_;
  History history_;
  SanitizerQueue to_sanitize_;
};

}  // namespace

Tally run_batch(const Batch& batch, const Assignment& assignment, Checker& checker,
                const SweepSettings& settings, const std::function<bool()>& give_up) {
  Tally tally;
  Cases work(checker, settings, tally);
  checker.start_afresh();
  // Of the shards, the first alone replays what is recorded, so that it counts once.
  const bool recorded = batch.first == recorded_position;
  const std::int64_t seeds = settings.shard.number == 1 ? std::ssize(assignment.seeds) : 0;
  const std::int64_t end = recorded ? seeds : batch.end;
  try {
    for (std::int64_t i = recorded ? 0 : batch.first; i < end && !tally.obstacle && !give_up();
         ++i) {
      if (recorded) {
        work.run_seed(*assignment.seeds[i]);
      } else {
        work.run_planned(settings.shard.index_of(i), assignment.planner.value());
      }
      tally.weigh_hangs();
    }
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
