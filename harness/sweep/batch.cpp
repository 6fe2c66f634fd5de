#include "harness/sweep/batch.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"
#include "harness/sweep/pipeline.hpp"
#include "harness/sweep/reached_lines.hpp"
#include "harness/sweep/sanitize.hpp"
#include "harness/system/stop.hpp"

namespace opsweep {
namespace {

// Whether a fault ended the case, or took the blame for wrong values that may have another cause.
bool hides_values(const Verdict& verdict) {
  const Execution& run = verdict.execution;
  return !run.outputs || (verdict.errors.wrong > 0 &&
                          std::ranges::none_of(run.faults, is_of_outputs, &Fault::cause));
}

// Or would have, had any been wrong.
bool values_are_masked(const Verdict& verdict) {
  return hides_values(verdict) || verdict.execution.values_spoiled;
}

// `elements` is of the case's largest tensor.
void take_fault(FaultRecord& record, const Fault& fault, const Verdict& verdict,
                std::int64_t elements) {
  record.take(fault, verdict);
  record.fault.least_elements = elements;
  if (hides_values(verdict)) record.fault.kinds.add_masking();
}

class BatchRunner {
 public:
  BatchRunner(Checker& checker, const SweepSettings& settings, KernelStats& stats)
      : checker_(checker), settings_(settings), stats_(stats), to_sanitize_(checker) {
    // A rate needs every case, and some workers cost next to nothing.
    if (settings.purpose == SweepSettings::Purpose::sweep && !checker.traits().restarts_quickly)
      crashes_.emplace();
  }

  // A fix may cure the shrunk case and not the original one, so both are run. They count as one.
  void run_seed(const Seed& seed) {
    checker_.override_tolerance(settings_.tolerance_for(&seed));
    Faults seen;
    std::optional<std::int64_t> elements;
    bool refused = false;
    bool masked = false;
    for (const bool shrunk : {true, false}) {
      if ((shrunk ? !seed.shrunk : is_given(seed.name)) || has_cause(seen, Cause::timeout))
        continue;
      const Stopwatch clock;
      const Case c = shrunk ? *seed.shrunk : generate(seed.name);
      stats_.seconds.generate += clock.seconds();
      if (const Message objection = checker_.objection(c); !objection.empty()) {
        stats_.why_not_applicable = objection;
        refused = true;
        continue;
      }
      if (seed.after) checker_.start_afresh(seed.after);
      FaultRecord record{.name = seed.name, .seed = &seed, .in_shrunk = shrunk};
      record.earlier = seed.after ? std::vector{*seed.after} : history_.names();
      const Verdict verdict = checker_.check(c, std::max(settings_.reruns, seed.reruns));
      if (settings_.observe_seed) settings_.observe_seed(checker_, c, verdict);
      if (!shrunk) history_.add(seed.name, verdict.execution);
      elements = c.spec().on_device().largest_tensor();
      record_run(c, *elements, verdict, record);
      masked = masked || values_are_masked(verdict);
      for (const Fault& fault : verdict.execution.faults) {
        take_fault(record, fault, verdict, *elements);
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
    stats_.seed_outcomes.push_back(!elements       ? SeedOutcome::not_taken
                                   : !seen.empty() ? SeedOutcome::failed
                                   : refused       ? SeedOutcome::partly
                                                   : SeedOutcome::passed);
    if (!elements) return;
    stats_.masked_cases += masked ? 1 : 0;
    ++stats_.recorded_cases;
    if (settings_.is_replay()) stats_.elements += *elements;
  }

  void run_planned(const Batch& batch, const Planner& planner, ThreadPool& pool,
                   const std::function<bool()>& give_up) {
    checker_.override_tolerance(settings_.tolerance);
    Pipeline pipeline(batch, planner, checker_, settings_, pool, crashes_ ? &*crashes_ : nullptr);
    while (!stats_.stop_reason) {
      const std::optional<Checked> checked = pipeline.next(give_up);
      if (!checked) return;
      add(*checked);
      ++stats_.cases;
      if (!checked->verdict.execution.faults.empty()) {
        ++stats_.failed_cases;
        if (!stats_.first_failed)
          stats_.first_failed.emplace(checked->name).schedule = checked->verdict.schedule;
      }
      check_stop_rules();
    }
  }

  // One case at a time, since each is chosen from what those before it compared.
  void run_guided(const Assignment& assignment, const std::function<bool()>& give_up) {
    checker_.override_tolerance(settings_.tolerance);
    Executor& executor = checker_.executor();
    const auto accepts = [&](const CaseSpec& spec) { return executor.accepts(spec); };
    const auto run = [&](guided::PlacedCase placed) -> std::optional<guided::Feedback> {
      if (stats_.stop_reason || give_up()) return std::nullopt;
      const Stopwatch clock;
      Checked checked{first_guided_number + stats_.guided_cases,
                      placed.name,
                      placed.spec.largest_tensor(),
                      generate(placed.name, std::move(placed.spec)),
                      history_.names(),
                      {}};
      stats_.seconds.generate += clock.seconds();
      if (crashes_ && crashes_->leaves_out(checked.name, checked.c)) return guided::Feedback();
      checked.verdict = checker_.check(checked.c, settings_.reruns);
      history_.add(checked.name, checked.verdict.execution);
      if (crashes_) crashes_->add(checked.name, checked.c, checked.verdict.execution);
      const bool reached_new_lines = add(checked);
      ++stats_.guided_cases;
      check_stop_rules();
      return guided::Feedback{std::move(checked.verdict.execution.comparisons), reached_new_lines};
    };
    const bool is_built_in = assignment.kernel->plugin->impl.empty();
    stats_.notes =
        guided::search(assignment.planner.value(), assignment.search.value(), settings_.cases,
                       is_built_in ? guided::Effort::built_in : guided::Effort::full, accepts, run);
  }

  void check_stop_rules() {
    stats_.stop_if_hanging();
    if (!stats_.stop_reason && crashes_ && crashes_->keeps_crashing())
      stats_.stop_reason.emplace(Reason::keeps_crashing,
                                 "it keeps crashing, so its sweep ended there");
    if (settings_.fail_fast && !stats_.stop_reason && !stats_.records.empty())
      stats_.stop_reason.emplace(Reason::interrupted, "its sweep ended at its first failure");
  }

  void sanitize() { to_sanitize_.run(stats_); }
  Coverage coverage() const { return lines_.coverage(); }
  std::int64_t left_out() const { return crashes_ ? crashes_->left_out() : 0; }

 private:
  // Both return whether the case reached new lines.
  bool add(const Checked& checked) {
    const Verdict& verdict = checked.verdict;
    FaultRecord record{.name = checked.name,
                       .earlier = checked.earlier,
                       .number = checked.number,
                       .first = checked.number};
    const bool reached_new_lines = record_run(checked.c, checked.elements, verdict, record);
    if (settings_.observe_case) settings_.observe_case(checked.name);
    add_sizes(checked);
    stats_.elements += checked.elements;
    stats_.patterns.tried += patterns_in(checked.name);
    stats_.masked_cases += values_are_masked(verdict) ? 1 : 0;
    for (const Fault& fault : verdict.execution.faults) {
      take_fault(record, fault, verdict, checked.elements);
      stats_.add(record);
    }
    return reached_new_lines;
  }

  void add_sizes(const Checked& checked) {
    auto spec = checked.c.shared_spec();
    if (spec->setup.repeats > 1) spec = std::make_shared<CaseSpec>(spec->on_device());
    TestedSizes& sizes = stats_.sizes;
    for (std::size_t i = 0; i < spec->inputs.size(); ++i) {
      if (i == sizes.inputs.size()) sizes.inputs.push_back({spec->op->inputs[i]});
      sizes.inputs[i].add(spec->inputs[i], spec->inputs[i]);
    }
    if (checked.elements >= sizes.largest.elements)
      sizes.add({{}, {checked.elements, spec->inputs, checked.name.text()}});
  }

  bool record_run(const Case& c, std::int64_t elements, const Verdict& verdict,
                  FaultRecord& origin) {
    stats_.add(verdict);
    if (verdict.execution.fairly_timed) {
      const double seconds = verdict.execution.device_seconds;
      stats_.launches.add({1, elements, seconds, seconds, seconds});
    }
    origin.schedule = c.setup.schedule;
    origin.gpu = checker_.device().info.index;
    to_sanitize_.add(origin, verdict.execution);
    return lines_.add(verdict.execution);
  }

  Checker& checker_;
  const SweepSettings& settings_;
  KernelStats& stats_;
  History history_;
  ReachedLines lines_;
  SanitizerQueue to_sanitize_;
  std::optional<CrashFilter> crashes_;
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
  const bool is_search = batch.first == settings.search_position(assignment);
  checker.executor().instrument({.traces_comparisons = is_search});
  try {
    for (std::int64_t i = 0; recorded && i < seeds && !stats.stop_reason && !give_up(); ++i) {
      runner.run_seed(*assignment.seeds[i]);
      runner.check_stop_rules();
    }
    if (is_search) runner.run_guided(assignment, give_up);
    if (!recorded && !is_search)
      runner.run_planned(batch, assignment.planner.value(), pool, give_up);
    // Cases that count must have had every check, even where the budget has run out.
    if (!stats.stop_reason && !settings.device.sanitizer.empty() && (!give_up() || settings.budget))
      runner.sanitize();
  } catch (const NoVerdict& obstacle) {
    stats.stop_reason = obstacle;
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): it gives what it has so far
  } catch (const std::bad_alloc&) {
    stats.stop_reason.emplace(Reason::out_of_memory, "the host has too little memory for a case");
  }
  stats.coverage = runner.coverage();
  stats.left_out = runner.left_out();
  return stats;
}

}  // namespace opsweep
