#pragma once

#include <algorithm>
#include <atomic>

namespace opsweep {

// Divides the host's cores among the jobs that are busy, for the simulator's threads.
class CoreShare {
 public:
  // Counts one job while it lives.
  class Busy {
   public:
    explicit Busy(CoreShare& share) : share_(share) { ++share_.busy_; }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { --share_.busy_; }

   private:
    CoreShare& share_;
  };

  explicit CoreShare(int cores = 1) : cores_(cores) {}

  // What one job may use now.
  unsigned threads() const { return std::max(cores_ / std::max(busy_.load(), 1), 1); }

 private:
  int cores_;
  std::atomic<int> busy_ = 0;
};

}  // namespace opsweep
