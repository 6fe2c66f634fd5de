#pragma once

#include <functional>

#include "harness/sweep/batch_scheduler.hpp"
#include "harness/system/thread_pool.hpp"

namespace opsweep {

// On a fresh worker. It asks `give_up` before each case, and gives what it has so far.
KernelStats run_batch(const Batch& batch, const Assignment& assignment, Checker& checker,
                      const SweepSettings& settings, ThreadPool& pool,
                      const std::function<bool()>& give_up);

}  // namespace opsweep
