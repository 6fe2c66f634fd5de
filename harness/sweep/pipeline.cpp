#include "harness/sweep/pipeline.hpp"

#include "harness/generate/generate.hpp"

namespace opsweep {
namespace {

// On each side of the worker: the most cases that wait, and the most bytes of their tensors.
constexpr std::int64_t most_waiting = 64;
constexpr std::size_t most_waiting_bytes = std::size_t{256} << 20;

// Small cases are generated, and judged, so many at a time. Each launch leaves the caches to the
// worker, and the first case after one takes half as long again as the rest.
constexpr std::int64_t burst_cases = 16;
constexpr std::size_t burst_bytes = 1 << 18;

// Of the planner's candidates for one case, so that the kernel's own predicate has enough left.
constexpr int most_config_refusals = 500;

// A sweep reruns a few small cases unasked, to see whether results vary. Sums are the likeliest to.
bool is_spot_checked(const CaseName& name, const CaseSpec& spec) {
  const auto is_sum = [&](const Shape& output) {
    return element_count(output) < spec.largest_tensor();
  };
  const bool sums = std::any_of(spec.outputs.begin(), spec.outputs.end(), is_sum);
  return spec.largest_tensor() <= 1 << 13 &&
         Random(Key(name.seed).with("rerun")).one_in(sums ? 3 : 16);
}

std::size_t bytes_of(const CaseSpec& spec) {
  std::size_t bytes = 0;
  for (std::size_t tensor = 0; tensor < spec.setup.layouts.size(); ++tensor)
    bytes += element_count(spec.shape(tensor)) * spec.format(tensor).bytes;
  return bytes;
}

}  // namespace

struct Pipeline::Entry {
  Entry(std::int64_t place, ThreadPool& pool, const Checker& checker)
      : position(place),
        generating(pool,
                   [this] {
                     const Stopwatch clock;
                     result.c = generate(result.name, std::move(spec).value());
                     generate_seconds += clock.seconds();
                   }),
        judging(pool, [this, &checker] { checker.judge_first_run(result.c, trial.value()); }) {}

  std::int64_t position;
  Checked result;
  std::optional<CaseSpec> spec;
  std::size_t bytes = 0;
  int reruns = 0;
  double generate_seconds = 0;
  bool offered = false;        // for generating
  std::optional<Trial> trial;  // nothing where it is launched and judged in one go
  bool went_wrong = false;     // as its launch alone shows
  std::exception_ptr obstacle;
  // Last, so that no helper is at work when the rest goes.
  ThreadPool::Task generating;
  ThreadPool::Task judging;
};

Pipeline::Pipeline(const Batch& batch, const Planner& planner, Checker& checker,
                   const SweepSettings& settings, ThreadPool& pool, CrashFilter* crashes)
    : planner_(planner),
      checker_(checker),
      settings_(settings),
      pool_(pool),
      crashes_(crashes),
      unplanned_(batch.first),
      end_(batch.end),
      clean_from_(batch.first) {}

Pipeline::~Pipeline() = default;

// On this thread, since the kernel's predicate is in the worker.
bool Pipeline::plan_next() {
  if (unplanned_ >= end_) return false;
  const Stopwatch clock;
  Entry& entry = *planned_.emplace_back(std::make_unique<Entry>(unplanned_++, pool_, checker_));
  Checked& result = entry.result;
  result.number = settings_.shard.index_of(entry.position);
  try {
    // Chance gives most autotune configs a case. Later small cases are picked to reach the rest.
    Executor& executor = checker_.executor();
    int refusals = 2 * entry.position >= settings_.cases ? most_config_refusals : 0;
    const auto accepts = [&](const CaseSpec& spec) {
      if (executor.repeats_config(spec.setup.autotune.draw) &&
          work_of(spec) <= budget::small_case && refusals-- > 0)
        return false;
      return executor.accepts(spec);
    };
    result.name = planner_.plan(result.number, accepts, &entry.spec);
    const CaseSpec& spec = entry.spec.value();
    result.elements =
        spec.setup.repeats == 1 ? spec.largest_tensor() : spec.on_device().largest_tensor();
    entry.bytes = bytes_of(spec);
    // A rate needs every case to have had the same chance to fail.
    const bool spot_check =
        settings_.purpose == SweepSettings::Purpose::sweep && is_spot_checked(result.name, spec);
    entry.reruns = std::max(settings_.reruns, spot_check ? 1 : 0);
  } catch (...) {
    entry.obstacle = std::current_exception();
    end_ = unplanned_;
  }
  planned_bytes_ += entry.bytes;
  entry.generate_seconds = clock.seconds();
  return true;
}

bool Pipeline::plan_burst() {
  if (!checker_.traits().is_isolated) return plan_next();
  while (std::ssize(planned_) < burst_cases && planned_bytes_ < burst_bytes && plan_next())
    continue;
  for (const auto& entry : planned_) {
    if (!entry->obstacle && !std::exchange(entry->offered, true)) entry->generating.offer();
  }
  return !planned_.empty();
}

void Pipeline::judge_burst() {
  for (Entry* entry : std::exchange(unjudged_, {})) entry->judging.offer();
  unjudged_bytes_ = 0;
}

void Pipeline::plan_ahead() {
  if (!checker_.traits().is_isolated) return;
  const std::int64_t wanted = std::min(4 * pool_.share(), most_waiting);
  while (wanted > 0 && planned_bytes_ <= most_waiting_bytes) {
    if (!planned_.empty()) {
      Entry& last = *planned_.back();
      if (!last.obstacle && !std::exchange(last.offered, true)) last.generating.offer();
    }
    if (std::ssize(planned_) >= wanted || !plan_next()) return;
  }
}

// How many later cases are launched before this one is settled, at the most. It starts from 0 in a
// batch and after a fault, so a kernel that often fails has each failure looked into at once.
std::int64_t Pipeline::lag_of(const Entry& entry) const {
  // Repeats are judged as they come.
  if (!checker_.traits().is_isolated || entry.result.name.repeats > 1 ||
      entry.bytes > most_waiting_bytes) {
    return 0;
  }
  return std::clamp<std::int64_t>((entry.position - clean_from_) / 4, 0, most_waiting);
}

void Pipeline::launch_next() {
  Entry& entry = *launched_.emplace_back(std::move(planned_.front()));
  planned_.pop_front();
  planned_bytes_ -= entry.bytes;
  launched_bytes_ += entry.bytes;
  if (entry.obstacle) return;
  try {
    plan_ahead();
    entry.generating.finish();
    if (crashes_ != nullptr && crashes_->leaves_out(entry.result.name, entry.result.c)) {
      launched_bytes_ -= entry.bytes;
      return launched_.pop_back();
    }
    if (lag_of(entry) == 0) return;
    entry.result.earlier = history_.names();
    const Execution& last =
        entry.trial.emplace(checker_.run_unjudged(entry.result.c, entry.reruns)).last_run();
    history_.add(entry.result.name, last);
    if (crashes_ != nullptr) crashes_->add(entry.result.name, entry.result.c, last);
    last_run_ = entry.position;
    entry.went_wrong = !last.faults.empty();
    unjudged_.push_back(&entry);
    unjudged_bytes_ += entry.bytes;
    if (std::ssize(unjudged_) == burst_cases || unjudged_bytes_ >= burst_bytes) judge_burst();
  } catch (...) {
    entry.obstacle = std::current_exception();
  }
}

// Whether the first of the launched cases must be settled before another is launched.
bool Pipeline::is_due(const Entry& entry) const {
  const Entry& last = *launched_.back();
  return last.obstacle || !last.trial || last.went_wrong ||
         last.position - entry.position >= lag_of(entry) ||
         launched_bytes_ - entry.bytes > most_waiting_bytes;
}

Checked Pipeline::settle_first() {
  if (!unjudged_.empty() && unjudged_.front() == launched_.front().get()) judge_burst();
  const std::unique_ptr<Entry> entry = std::move(launched_.front());
  launched_.pop_front();
  launched_bytes_ -= entry->bytes;
  if (entry->obstacle) std::rethrow_exception(entry->obstacle);
  Checked& result = entry->result;
  const std::int64_t runs = checker_.executor().runs();
  if (std::optional<Trial>& trial = entry->trial) {
    entry->judging.finish();
    result.verdict = checker_.finish_verdict(result.c, std::move(*trial));
  } else {
    result.earlier = history_.names();
    result.verdict = checker_.check(result.c, entry->reruns);
    if (crashes_ != nullptr) crashes_->add(result.name, result.c, result.verdict.execution);
  }
  const Execution& execution = result.verdict.execution;
  if (checker_.executor().runs() != runs &&
      (std::exchange(last_run_, entry->position) != entry->position || execution.worker_ended))
    history_.add(result.name, execution);
  if (!execution.faults.empty()) clean_from_ = entry->position + 1;
  result.verdict.seconds.generate += entry->generate_seconds;
  return std::move(result);
}

std::optional<Checked> Pipeline::next(const std::function<bool()>& give_up) {
  while (true) {
    if (!launched_.empty()) {
      // A clean case needs nothing of the worker, so it makes no difference how soon it goes.
      const Entry& first = *launched_.front();
      if (is_due(first) ||
          (first.judging.has_succeeded() && first.trial && first.trial->is_clean()))
        return settle_first();
    }
    if (give_up() || (planned_.empty() && !plan_burst())) break;
    launch_next();
  }
  if (launched_.empty()) return std::nullopt;
  return settle_first();
}

}  // namespace opsweep
