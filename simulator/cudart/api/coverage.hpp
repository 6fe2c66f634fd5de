#pragma once

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

// Passes each kernel that the current case launched to the observer.
void deliver_coverage(Device& device);

// Empty if the observer has no `on_comparison`.
ComparisonSink comparison_sink(const OpsweepSimObserver& observer);

}  // namespace opsweep::sim
