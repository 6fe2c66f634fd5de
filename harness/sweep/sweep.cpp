#include "harness/sweep/sweep.hpp"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <thread>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/sweep/batch.hpp"
#include "harness/sweep/keep.hpp"
#include "harness/sweep/rates.hpp"

namespace opsweep {
namespace {

// One kernel's way through its batches. They may end in any order, and are added up in theirs.
struct Progress {
  Progress(const Assignment& work, const SweepSettings& settings, std::int64_t batch_size)
      : assignment(work),
        batches(1 + (settings.cases_of(work) + batch_size - 1) / batch_size),
        patience(settings.timeout, settings.device.simulated() ? 0.5 : 2.0) {}

  const Assignment& assignment;
  const std::int64_t batches;
  Patience patience;
  std::int64_t started = 0;
  std::int64_t added = 0;
  std::map<std::int64_t, Tally> waiting;
  Tally total;
  std::atomic<bool> closed = false;  // `total` is final
  std::optional<KernelResult> result;
};

KernelResult result_of(const KernelEntry& kernel, const Tally& total,
                       const SweepSettings& settings) {
  KernelResult result;
  result.name = kernel.name;
  result.op = kernel.op->name;
  result.dtype = name_of(kernel.dtype);
  result.declarations = kernel.declarations.spelled;
  const bool replay = settings.is_replay();
  result.cases = replay ? total.recorded_cases : total.cases;
  result.recorded_cases = replay ? 0 : total.recorded_cases;
  result.failed_cases = total.failed_cases;
  result.rerun_cases = total.rerun;
  result.varied_cases = total.varied;
  result.elements = total.elements;
  result.seconds = total.seconds;
  result.errors = total.errors;
  result.approximate = {total.approximate.begin(), total.approximate.end()};
  result.notes = result.notes_on_counts();
  if (const auto& worst = total.errors.worst_input) {
    result.worst_input = {kernel.op->inputs.back(), decimal(kernel.dtype.input, *worst),
                          hex(kernel.dtype.input, *worst)};
  }
  if (total.patterns > 0) result.patterns = {total.patterns, pattern_count(kernel.dtype)};
  if (total.obstacle && total.obstacle->code == "device_too_small" && total.cases > 0) {
    result.notes.push_back(
        fmt::format("the rest of the large tier was left out: {}", total.obstacle->what()));
  } else if (total.obstacle) {
    result.reason_code = total.obstacle->code;
    result.reason = total.obstacle->what();
  } else if (replay && result.cases == 0) {
    result.reason_code = "not_applicable";
    result.reason = "the case is not for this kernel: " + total.objection;
  } else if (result.cases == 0 && settings.shard.count > 1) {
    result.reason_code = "not_applicable";
    result.reason = "its cases are all in other shards";
  }
  return result;
}

class Sweep {
 public:
  Sweep(const std::vector<Assignment>& assignments, const SweepSettings& settings,
        SweepListener& listener)
      : settings_(settings),
        listener_(listener),
        batch_size_(batch_size(settings, std::ssize(assignments))) {
    for (const Assignment& assignment : assignments)
      batches_ += kernels_.emplace_back(assignment, settings, batch_size_).batches;
  }

  void run() {
    const std::int64_t jobs = std::min<std::int64_t>(settings_.jobs, batches_);
    {
      std::vector<std::jthread> threads;
      for (std::int64_t i = 1; i < jobs; ++i) threads.emplace_back([this] { job(); });
      job();
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // A worker serves one kernel only, so that what one launcher breaks is never blamed on another.
  void job() try {
    Progress* kernel = nullptr;
    std::optional<Checker> checker;
    while (const auto next = take_batch(kernel)) {
      if (next->first != kernel) {
        kernel = next->first;
        checker.emplace(*kernel->assignment.kernel, settings_.device, kernel->patience);
      }
      Tally tally = run_batch(next->second, batch_size_, kernel->assignment, *checker, settings_,
                              [&] { return kernel->closed.load(); });
      if (add_batch(*kernel, next->second, std::move(tally))) conclude(*kernel, *checker);
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }

  // From the job's own kernel, else from one that nobody has begun, else from any.
  std::optional<std::pair<Progress*, std::int64_t>> take_batch(Progress* own) {
    const std::lock_guard lock(mutex_);
    const auto is_open = [&](const Progress& kernel) {
      return !kernel.closed && kernel.started < kernel.batches;
    };
    if (own == nullptr || !is_open(*own)) {
      const auto chosen = begun_ < kernels_.size()
                              ? kernels_.begin() + static_cast<std::ptrdiff_t>(begun_++)
                              : std::find_if(kernels_.begin(), kernels_.end(), is_open);
      own = chosen != kernels_.end() ? &*chosen : nullptr;
    }
    if (own == nullptr || failure_) return std::nullopt;
    return std::pair(own, own->started++);
  }

  // True for the one call that makes the kernel's total final.
  bool add_batch(Progress& kernel, std::int64_t batch, Tally tally) {
    const std::lock_guard lock(mutex_);
    if (kernel.closed) return false;
    kernel.waiting.emplace(batch, std::move(tally));
    const std::int64_t before = kernel.added;
    while (kernel.waiting.contains(kernel.added) && !kernel.closed) {
      kernel.total.add(kernel.waiting.extract(kernel.added++).mapped());
      kernel.closed = kernel.added == kernel.batches || kernel.total.obstacle;
    }
    batches_done_ += (kernel.closed ? kernel.batches : kernel.added) - before;
    listener_.progressed(static_cast<double>(batches_done_) / batches_, *kernel.assignment.kernel);
    return kernel.closed;
  }

  void conclude(Progress& kernel, Checker& checker) {
    std::vector<Rate> rates;
    if (settings_.purpose == SweepSettings::Purpose::rates) {
      rates = measure_rates(kernel.assignment, checker, settings_, kernel.total);
    }
    KernelResult result = result_of(*kernel.assignment.kernel, kernel.total, settings_);
    result.rates = std::move(rates);
    std::string record_error;
    for (Diagnosis& diagnosis : diagnose(kernel.total.sightings, checker, settings_)) {
      const std::string trouble = keep(diagnosis, kernel.assignment, settings_);
      if (!trouble.empty()) record_error = trouble;
      result.findings.push_back(std::move(diagnosis.finding));
    }
    result.conclude(settings_.is_replay());

    const std::lock_guard lock(mutex_);
    if (!record_error.empty()) listener_.could_not_record(record_error);
    kernel.result = std::move(result);
    for (; told_ < kernels_.size() && kernels_[told_].result; ++told_) {
      listener_.finished(*kernels_[told_].result);
    }
  }

  const SweepSettings& settings_;
  SweepListener& listener_;
  const std::int64_t batch_size_;
  std::int64_t batches_ = 0;

  std::mutex mutex_;
  std::deque<Progress> kernels_;
  std::size_t begun_ = 0;
  std::size_t told_ = 0;
  std::int64_t batches_done_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void sweep(const std::vector<Assignment>& assignments, const SweepSettings& settings,
           SweepListener& listener) {
  Sweep(assignments, settings, listener).run();
}

}  // namespace opsweep
