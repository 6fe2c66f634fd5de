// Runs assignments on several jobs at once.
#pragma once

#include "harness/sweep/assignment.hpp"

namespace opsweep {

// Its members are called by one thread at a time.
class SweepListener {
 public:
  virtual ~SweepListener() = default;
  virtual void progressed(double fraction, const KernelEntry& kernel) = 0;
  virtual void finished(const KernelResult& result) = 0;  // in the order of the assignments
  virtual void could_not_record(const std::string& error) = 0;
};

void sweep(const std::vector<Assignment>& assignments, const SweepSettings& settings,
           SweepListener& listener);

}  // namespace opsweep
