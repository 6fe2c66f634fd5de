// Runs assignments on several jobs at once.
#pragma once

#include "harness/sweep/assignment.hpp"

namespace opsweep {

class Journal;

// Its members are called by one thread at a time.
class SweepListener {
 public:
  virtual ~SweepListener() = default;
  virtual void progressed(double /*fraction*/, const KernelEntry& /*kernel*/) {}

  // A kernel's result so far, each time that it has a new finding.
  virtual void found(const KernelResult& /*so_far*/) {}

  virtual void finished(const KernelResult& /*result*/) {}  // in the order of the assignments
  virtual void could_not_record(const std::string& /*error*/) {}

  // By a signal or a failure, or for want of a journal. The kernels that were cut short are told
  // after this.
  virtual void stopped(const std::string& /*reason*/) {}
};

// It goes on from the states that the journal has, and adds to it.
void sweep(const std::vector<Assignment>& assignments, const SweepSettings& settings,
           SweepListener& listener, Journal* journal = nullptr);

}  // namespace opsweep
