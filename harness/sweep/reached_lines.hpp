// Adds up the lines that cases reach, in a form that is cheap enough for every case.
#pragma once

#include "harness/execute/executor.hpp"
#include "reports/coverage.hpp"

namespace opsweep {

class ReachedLines {
 public:
  // Returns whether the case reached a line of one of its kernels that no case before it had.
  bool add(const Execution& execution);

  Coverage coverage() const;

 private:
  std::vector<LaunchedKernel> kernels_;
};

// With no `reached`, of a kernel that has not been launched.
Coverage coverage_of(const protocol::KernelCode& code,
                     const std::vector<std::uint8_t>* reached = nullptr);

}  // namespace opsweep
