// Says whose fault each failed launch is.
#pragma once

#include "harness/doctor/devices.hpp"
#include "harness/doctor/doctor.hpp"
#include "harness/doctor/launches.hpp"

namespace opsweep::doctor {

// The built-in add is known to be right, so a fault in it is the device's.
Check judge_vector_add(const Attempt& attempt, const Gpu& gpu);

// One plugin on one device: its code against the architecture, where its `units` could be read, and
// its launches. What the driver did outranks what the file foretold.
Checks judge_launches(const std::vector<Attempt>& attempts,
                      const std::optional<std::vector<CodeUnit>>& units,
                      const PluginFile& plugin_file, const Gpu& gpu, const Request& request);

}  // namespace opsweep::doctor
