// A kernel's work comes in fixed batches, each with a fresh worker, so that what is found does not
// depend on how many jobs share them, even where a launcher keeps state. Batch 0 is the recorded
// seeds.
#pragma once

#include <functional>

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/tally.hpp"

namespace opsweep {

std::int64_t batch_size(const SweepSettings& settings, std::int64_t kernels);

// It gives up early once `abandoned` says that its result will not be used.
Tally run_batch(std::int64_t batch, std::int64_t size, const Assignment& assignment,
                Checker& checker, const SweepSettings& settings,
                const std::function<bool()>& abandoned);

}  // namespace opsweep
