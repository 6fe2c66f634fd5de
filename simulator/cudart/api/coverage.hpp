#pragma once

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

// Passes each kernel that a case launched to the observer.
void deliver_coverage(const OpsweepSimObserver& observer, std::span<const KernelCoverage> coverage);

// Empty if the observer has no `on_comparison`.
ComparisonSink comparison_sink(const OpsweepSimObserver& observer);

}  // namespace opsweep::sim
