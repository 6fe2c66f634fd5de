#pragma once

#include <algorithm>
#include <mutex>

namespace opsweep {

// How long one kernel's next case may take. Once it has hung there is a finding whatever follows,
// so later cases wait only a good many times longer than its slowest finished one.
class AdaptiveTimeout {
 public:
  AdaptiveTimeout(double timeout, double least) : timeout_(timeout), least_(least) {}

  double limit() const {
    const std::lock_guard lock(mutex_);
    return has_hung_ ? std::min(timeout_, std::max(least_, 20 * slowest_)) : timeout_;
  }
  double full() const { return timeout_; }

  void finished(double seconds) {
    const std::lock_guard lock(mutex_);
    slowest_ = std::max(slowest_, seconds);
  }
  void hung() {
    const std::lock_guard lock(mutex_);
    has_hung_ = true;
  }

 private:
  mutable std::mutex mutex_;
  double timeout_;
  double least_;
  double slowest_ = 0;
  bool has_hung_ = false;
};

}  // namespace opsweep
