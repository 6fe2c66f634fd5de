#pragma once

#include "harness/execute/device.hpp"
#include "harness/record/seed_file.hpp"

namespace opsweep {

// One line on how this replay differs from the run that recorded the seed, or "" if it does not.
std::string differences(const Seed& seed, const Device& device, const std::string& toolkit);

}  // namespace opsweep
