// The two rates of `opsweep flaky`. A fault that hangs on the input shows over seeds and then in
// every rerun; one that hangs on timing shows in only some reruns of the same input.
#pragma once

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/kernel_stats.hpp"

namespace opsweep {

// The rate over the seeds that `total` has counted, then one over the reruns of each named case, or
// else of a case of its own choosing. What the reruns find is added to `total`.
std::vector<Rate> measure_rates(const Assignment& assignment, Checker& checker,
                                const SweepSettings& settings, KernelStats& total);

}  // namespace opsweep
