// Decides which cases a job runs next. It runs nothing, and knows no clock.
#pragma once

#include "harness/sweep/state.hpp"

namespace opsweep {

// Positions from `first` to before `end`, of one kernel, for one fresh worker.
struct Batch {
  std::size_t kernel = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
};

// With a number of cases, batches are fixed, so what is found does not depend on the number of jobs
// or on a resume, even where a launcher keeps state. With a budget, the kernel that has had the
// least time goes next, for a slice of time.
class BatchScheduler {
 public:
  BatchScheduler(const SweepSettings& settings, std::int64_t kernels);

  // Each kernel in turn: how many positions it has, and where it stands. The position of its guided
  // search is a batch by itself.
  void enter(std::int64_t positions, const KernelState& state,
             std::optional<std::int64_t> search = {});

  // `own` is the kernel of the job's last batch. Nothing when all are handed out.
  std::optional<Batch> take(std::optional<std::size_t> own);

  // In any order.
  void done(const Batch& batch, std::int64_t cases, double seconds);

  // No more batches of this kernel.
  void close(std::size_t kernel) { kernels_[kernel].end = recorded_position; }

  // Of the cases, where there is a number of them.
  double fraction_taken() const;

  // How many jobs could be kept busy.
  std::int64_t most_jobs() const;

 private:
  struct Entry {
    std::int64_t next, end, cases;
    double seconds;
    std::optional<std::int64_t> search;
    int running = 0;
    bool begun = false;
  };

  std::optional<std::size_t> choose(std::optional<std::size_t> own) const;
  std::int64_t size_for(const Entry& kernel) const;

  bool by_time_;
  std::int64_t size_;  // of every batch, or with a budget of a kernel's first
  double slice_;
  std::vector<Entry> kernels_;
};

}  // namespace opsweep
