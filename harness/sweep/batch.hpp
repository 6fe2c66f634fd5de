#pragma once

#include <functional>

#include "harness/sweep/agenda.hpp"
#include "harness/system/crew.hpp"

namespace opsweep {

// On a fresh worker. It asks `give_up` before each case, and gives what it has so far.
Tally run_batch(const Batch& batch, const Assignment& assignment, Checker& checker,
                const SweepSettings& settings, Crew& crew, const std::function<bool()>& give_up);

}  // namespace opsweep
