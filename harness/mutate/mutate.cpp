#include "harness/mutate/mutate.hpp"

#include <fmt/core.h>

#include <thread>

#include "core/containers.hpp"
#include "harness/execute/backtrace.hpp"
#include "harness/mutate/allowances.hpp"
#include "harness/mutate/baseline.hpp"

namespace opsweep {
namespace {

using Fate = MutantRun::Fate;

// A worker keeps the code of every mutant that it has run.
constexpr int most_mutants_in_a_worker = 100;
// Code that so few cases run, from its kernel's first launch on, may set something up for the rest.
constexpr std::size_t most_set_up_cases = 8;
// Of the cases that a survivor changes, those that are judged again without each declaration.
constexpr std::size_t most_rejudged = 24;

class Mutator {
 public:
  Mutator(const KernelEntry& kernel, const SweepSettings& settings, const Baseline& baseline,
          std::vector<const ListedMutant*> mutants, Deadline deadline)
      : kernel_(kernel),
        settings_(settings),
        baseline_(baseline),
        mutants_(std::move(mutants)),
        deadline_(deadline) {}

  Mutation run(std::uint64_t seed) {
    const auto jobs =
        kernel_.executor ? 1 : std::min<std::int64_t>(settings_.jobs, std::ssize(mutants_));
    {
      std::vector<std::jthread> others;
      for (std::int64_t i = 1; i < jobs; ++i) others.emplace_back([this] { work(); });
      work();
    }
    if (failure_) std::rethrow_exception(failure_);
    counts_.untried = std::ssize(mutants_) - counts_.mutants - counts_.unsimulated;
    find_allowances(alive_, kernel_, settings_, seed);
    for (LiveMutant& mutant : alive_)
      (mutant.shown.effect ? counts_.survivors : counts_.unchanged)
          .push_back(std::move(mutant.shown));
    Mutation sorted;
    sorted.add(counts_);
    return sorted;
  }

 private:
  // One that has begun is finished, or a budget would drop the survivors, which take longest.
  const ListedMutant* take() {
    const std::lock_guard lock(mutex_);
    if (failure_ || next_ == mutants_.size() || (next_ > 0 && deadline_.has_passed()))
      return nullptr;
    return mutants_[next_++];
  }

  void work() try {
    const CoreShare::Busy busy(*settings_.device.cores);
    AdaptiveTimeout timeout(settings_.timeout, settings_.timeout);
    Checker checker(kernel_, settings_.device, timeout);
    checker.override_tolerance(settings_.tolerance);
    for (int count = 1; const ListedMutant* listed = take(); ++count) {
      if (count % most_mutants_in_a_worker == 0) checker.start_afresh();
      try {
        std::optional<LiveMutant> alive = try_mutant(*listed, checker);
        const std::lock_guard lock(mutex_);
        ++counts_.mutants;
        counts_.killed += alive ? 0 : 1;
        if (alive) alive_.push_back(std::move(*alive));
      } catch (const NoVerdict& obstacle) {
        if (obstacle.code != Reason::unsimulated && obstacle.code != Reason::out_of_memory) throw;
        checker.start_afresh();
        const std::lock_guard lock(mutex_);
        ++counts_.unsimulated;
      }
    }
    checker.executor().instrument({});
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }

  // A mutant may leave damage in what the launcher keeps, for which the next must not be killed.
  static void repair_worker(const PassedCase& passed, Checker& checker) {
    if (run_mutant(0, passed, checker).fate == Fate::killed) checker.start_afresh();
  }

  // Any other case would run just what the original does, unless a kernel has set up for it.
  std::vector<const PassedCase*> cases_for(const ListedMutant& listed, bool sets_up) const {
    auto cases = map_to_vector(listed.reaching, [&](std::size_t i) { return &baseline_.cases[i]; });
    for (std::size_t i = 0; sets_up && i < baseline_.cases.size(); ++i) {
      if (!std::ranges::binary_search(listed.reaching, i)) cases.push_back(&baseline_.cases[i]);
    }
    return cases;
  }

  // Nothing if a case kills it.
  std::optional<LiveMutant> try_mutant(const ListedMutant& listed, Checker& checker) const {
    const auto& [id, source, change] = listed.mutant;
    LiveMutant alive{id,
                     {fmt::format("{:016x}", id),
                      fmt::format("{}:{}", short_path(source.file), source.line), change}};
    alive.shown.never_ran = listed.reaching.empty();
    if (alive.shown.never_ran) return alive;
    std::optional<MutantRun> worst;
    Survivor::Effect total;
    const bool sets_up =
        listed.reaching.size() <= most_set_up_cases && listed.reaching[0] == listed.launching[0];
    if (sets_up) checker.start_afresh();
    for (const PassedCase* passed : cases_for(listed, sets_up)) {
      MutantRun run = run_mutant(id, *passed, checker, settings_.reruns);
      if (run.fate == Fate::unchanged) continue;
      if (run.fate == Fate::killed) {
        repair_worker(*passed, checker);
        return {};
      }
      ++total.cases;
      total.max_bound_fraction = std::max(total.max_bound_fraction, run.effect.max_bound_fraction);
      const bool is_worst = !worst || run.difference > worst->difference;
      if (passed->values && (is_worst || alive.changed.size() < most_rejudged))
        alive.changed.push_back(passed);
      if (is_worst) worst = std::move(run);
    }
    // What it set up is wrong, or it would not have changed anything.
    if (worst && sets_up) checker.start_afresh();
    if (worst) {
      Survivor::Effect& effect = alive.shown.effect.emplace(std::move(worst->effect));
      effect.cases = total.cases;
      effect.max_bound_fraction = total.max_bound_fraction;
    }
    return alive;
  }

  const KernelEntry& kernel_;
  const SweepSettings& settings_;
  const Baseline& baseline_;
  const std::vector<const ListedMutant*> mutants_;
  const Deadline deadline_;

  std::mutex mutex_;
  std::size_t next_ = 0;
  Mutation counts_;
  std::vector<LiveMutant> alive_;
  std::exception_ptr failure_;
};

// The sweep of one kernel, whose result is held back until it has its score.
class FirstSweep final : public SweepListener {
 public:
  FirstSweep(const Assignment& assignment, SweepSettings settings) {
    std::mutex mutex;
    settings.observe_case = [&](const CaseName& name) {
      const std::lock_guard lock(mutex);
      cases.push_back(name);
    };
    sweep({assignment}, settings, *this);
  }

  void finished(const KernelResult& swept) override { result = swept; }

  KernelResult result;
  std::vector<CaseName> cases;
};

Baseline baseline_of(const Assignment& assignment, const std::vector<CaseName>& cases,
                     const MutationSettings& mutation, const SweepSettings& settings) {
  AdaptiveTimeout timeout(settings.timeout, settings.timeout);
  Checker checker(*assignment.kernel, settings.device, timeout);
  Baseline baseline = run_baseline(cases, assignment, mutation.own_code, checker, settings.reruns);
  if (baseline.mutants.empty()) {
    throw NoVerdict(
        Reason::no_score,
        "it launched no device code of yours in which a fault can be planted; a library's "
        "code is left alone, and so is code that was compiled without -lineinfo");
  }
  return baseline;
}

void say_why_no_score(KernelResult& result) {
  for (Finding& finding : result.findings)
    finding.notes.emplace_back(
        "the kernel gets no mutation score, since it fails with no fault planted");
  if (result.findings.empty()) result.reason = "no mutation score: " + result.reason;
}

}  // namespace

void sweep_and_mutate(const std::vector<Assignment>& assignments, const SweepSettings& settings,
                      const MutationSettings& mutation, std::uint64_t seed,
                      SweepListener& listener) {
  const Stopwatch clock;
  const auto seconds_left = [&] { return mutation.budget.value_or(infinity) - clock.seconds(); };
  const auto kernels = static_cast<double>(assignments.size());
  double done = 0;
  for (const Assignment& assignment : assignments) {
    const KernelEntry& kernel = *assignment.kernel;
    listener.progressed(done / kernels, kernel);
    KernelResult result = named_result(kernel);
    try {
      if (seconds_left() <= 0)
        throw NoVerdict(Reason::no_score, "the budget ran out before its turn");
      const FirstSweep swept(assignment, settings);
      result = swept.result;
      if (result.status == Status::pass) {
        const Baseline baseline = baseline_of(assignment, swept.cases, mutation, settings);
        std::vector<const ListedMutant*> own;
        for (const ListedMutant& listed : baseline.mutants) {
          if (mutation.includes(listed.mutant.id)) own.push_back(&listed);
        }
        result.mutation =
            Mutator(kernel, settings, baseline, own, {seconds_left() / (kernels - done)}).run(seed);
      }
    } catch (const NoVerdict& obstacle) {
      result.set_reason(obstacle.code, obstacle.message);
      result.set_status();
    }
    if (!result.mutation) say_why_no_score(result);
    ++done;
    listener.found(result);
    listener.finished(result);
  }
}

}  // namespace opsweep
