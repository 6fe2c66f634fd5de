// One case from start to verdict: run it, judge it, and run it again where one run cannot tell.
#pragma once

#include "core/case_name.hpp"
#include "harness/run/runner.hpp"
#include "reports/results.hpp"

namespace opsweep {

struct Verdict {
  Execution execution;  // its faults include the judge's
  ErrorSummary errors;
  Seconds seconds;
  bool varied = false;  // between reruns, within the bound
};

class Checker {
 public:
  Checker(const KernelEntry& kernel, const Device& device, Patience& patience);

  // In place of the kernel's own bound; nothing gives that back.
  void override_tolerance(const std::optional<Tolerance>& tolerance);

  // Throws NoVerdict. A fault in any of the 1 + `reruns` runs counts.
  Verdict check(const Case& c, int reruns = 0);

  // Starts a fresh worker, and has it run this case first if there is one and the kernel takes it.
  void start_afresh(const std::optional<CaseName>& first = {});

  // Why the kernel does not take this case, or "".
  std::string objection(const Case& c);

  const KernelEntry& kernel() const { return kernel_; }
  const Accuracy& accuracy() const { return accuracy_; }
  Runner& runner() { return runner_; }

 private:
  Verdict check_once(const Case& c);
  Execution timed_run(const Case& c, bool zeroed, Seconds& seconds);
  void judge_outputs(const Case& c, Verdict& verdict);
  void blame_stale_outputs(const Case& c, Verdict& verdict);

  const KernelEntry& kernel_;
  Runner runner_;
  Accuracy accuracy_;
};

}  // namespace opsweep
