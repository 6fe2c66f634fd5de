// Says whose fault each failed launch is.
#pragma once

#include "harness/doctor/devices.hpp"
#include "harness/doctor/doctor.hpp"
#include "harness/doctor/launches.hpp"

namespace opsweep::doctor {

// The built-in add is known to be right, so a fault in it is the device's.
Check judge_vector_add(const Attempt& attempt, const Gpu& gpu);

// Checks one plugin on one device: its launches, and its code against the architecture if `units`
// could be read. If the file predicts a mismatch but the driver launches it, the driver is
// believed.
Checks judge_launches(const std::vector<Attempt>& attempts,
                      const std::optional<std::vector<CodeUnit>>& units,
                      const PluginFile& plugin_file, const Gpu& gpu, const Request& request);

}  // namespace opsweep::doctor
