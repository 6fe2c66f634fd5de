// A kernel's work comes in batches of a fixed size, so that what is found does not depend on how
// many jobs share them. Batch 0 is the recorded seeds.
#pragma once

#include <functional>

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/tally.hpp"

namespace opsweep {

std::int64_t batch_count(const SweepSettings& settings);

// It gives up early once `abandoned` says that its result will not be used.
Tally run_batch(std::int64_t batch, const Assignment& assignment, Checker& checker,
                const SweepSettings& settings, const std::function<bool()>& abandoned);

}  // namespace opsweep
