#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"
#include "harness/sweep/pipeline.hpp"
#include "harness/sweep/sanitize.hpp"
#include "harness/system/stop.hpp"

namespace opsweep {
namespace {

class BatchRunner {
 public:
  BatchRunner(Checker& checker, const SweepSettings& settings, KernelStats& stats)
      : checker_(checker), settings_(settings), stats_(stats), to_sanitize_(checker) {}

  // A fix may cure the shrunk case and not the original one, so both are run. They count as one.
  void run_seed(const Seed& seed) {
    checker_.override_tolerance(settings_.tolerance_for(&seed));
    Faults seen;
    std::optional<std::int64_t> elements;
    for (const bool shrunk : {true, false}) {
      if ((shrunk ? !seed.shrunk : is_given(seed.name)) || has_cause(seen, Cause::timeout))
        continue;
      const Stopwatch clock;
      const Case c = shrunk ? *seed.shrunk : generate(seed.name);
      stats_.seconds.generate += clock.seconds();
      if (const Message objection = checker_.objection(c); !objection.empty()) {
        stats_.why_not_applicable = objection;
        continue;
      }
      if (seed.after) checker_.start_afresh(seed.after);
      FaultRecord record{.name = seed.name, .seed = &seed, .in_shrunk = shrunk};
      record.earlier = seed.after ? std::vector{*seed.after} : history_.names();
      checker_.executor().begin_case(seed.name, shrunk ? seed.path : Path());
      const Verdict verdict = checker_.check(c, std::max(settings_.reruns, seed.reruns));
      if (!shrunk) history_.add(seed.name, verdict.execution);
      elements = c.spec().on_device().largest_tensor();
      record_run(c, *elements, verdict, record);
      for (const Fault& fault : verdict.execution.faults) {
        record.take(fault, verdict);
        record.set_origin(checker_.kernel().name);
        const Fault* known = find_fault(seen, fault);
        record.cases = known != nullptr ? 0 : 1;
        if (known != nullptr) {
          record.fault.elements = std::max<std::int64_t>(fault.elements - known->elements, 0);
        }
        seen.push_back(fault);
        stats_.add(record);
      }
    }
    if (!elements) return;
    ++stats_.recorded_cases;
    if (settings_.is_replay()) stats_.elements += *elements;
  }

  void run_planned(const Batch& batch, const Planner& planner, ThreadPool& pool,
                   const std::function<bool()>& give_up) {
    checker_.override_tolerance(settings_.tolerance);
    Pipeline pipeline(batch, planner, checker_, settings_, pool);
    while (!stats_.stop_reason) {
      const std::optional<Checked> checked = pipeline.next(give_up);
      if (!checked) return;
      add(*checked);
      check_stop_rules();
    }
  }

  void check_stop_rules() {
    stats_.stop_if_hanging();
    if (settings_.fail_fast && !stats_.stop_reason && !stats_.records.empty())
      stats_.stop_reason.emplace(Reason::interrupted, "its sweep ended at its first failure");
  }

  void sanitize() { to_sanitize_.run(stats_); }

 private:
  void add(const Checked& checked) {
    const Verdict& verdict = checked.verdict;
    FaultRecord record{.name = checked.name,
                       .earlier = checked.earlier,
                       .number = checked.number,
                       .first = checked.number};
    record_run(checked.c, checked.elements, verdict, record);
    ++stats_.cases;
    stats_.elements += checked.elements;
    stats_.patterns.tried += patterns_in(checked.name);
    if (verdict.execution.faults.empty()) return;
    for (const Fault& fault : verdict.execution.faults) {
      record.take(fault, verdict);
      stats_.add(record);
    }
    ++stats_.failed_cases;
    if (!stats_.first_failed) stats_.first_failed = record.name;
  }

  void record_run(const Case& c, std::int64_t elements, const Verdict& verdict,
                  FaultRecord& origin) {
    stats_.add(verdict);
    if (verdict.execution.fairly_timed) {
      const double seconds = verdict.execution.device_seconds;
      stats_.launches.add({1, elements, seconds, seconds, seconds});
    }
    origin.schedule = c.setup.schedule;
    origin.gpu = checker_.device().info.index;
    to_sanitize_.add(origin, verdict.execution);
  }

  Checker& checker_;
  const SweepSettings& settings_;
  KernelStats& stats_;
  History history_;
  SanitizerQueue to_sanitize_;
};

}  // namespace

KernelStats run_batch(const Batch& batch, const Assignment& assignment, Checker& checker,
                      const SweepSettings& settings, ThreadPool& pool,
                      const std::function<bool()>& give_up) {
  KernelStats stats;
  BatchRunner runner(checker, settings, stats);
  checker.start_afresh();
  // Of the shards, the first alone replays what is recorded, so that it counts once.
  const bool recorded = batch.first == recorded_position;
  const std::int64_t seeds = settings.shard.number == 1 ? std::ssize(assignment.seeds) : 0;
  try {
    for (std::int64_t i = 0; recorded && i < seeds && !stats.stop_reason && !give_up(); ++i) {
      runner.run_seed(*assignment.seeds[i]);
      runner.check_stop_rules();
    }
    if (!recorded) runner.run_planned(batch, assignment.planner.value(), pool, give_up);
    // Cases that count must have had every check, even where the budget has run out.
    if (!stats.stop_reason && !settings.device.sanitizer.empty() && (!give_up() || settings.budget))
      runner.sanitize();
  } catch (const NoVerdict& obstacle) {
    stats.stop_reason = obstacle;
  } catch (const Stopped&) {
    return stats;
  } catch (const std::bad_alloc&) {
    stats.stop_reason.emplace(Reason::out_of_memory, "the host has too little memory for a case");
  }
  return stats;
}

}  // namespace opsweep
