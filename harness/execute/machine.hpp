// Where and when results were made.
#pragma once

#include "harness/execute/device.hpp"

namespace opsweep {

Machine this_machine(const Device& device);

// "2026-03-01T02:00:00Z"
std::string utc_now();

}  // namespace opsweep
