// Asks NVIDIA's cuobjdump which device code a plugin has.
#pragma once

#include "harness/system/device_code.hpp"
#include "harness/system/files.hpp"

namespace opsweep::doctor {

// From what `cuobjdump --dump-resource-usage` prints. Machine code with no function, such as nvcc's
// link step adds, is left out. Throws BadInput for text that is no such listing.
std::vector<CodeUnit> parse_listing(std::string_view listing);

// It takes the one in PATH, or else the one beside nvcc. Throws BadInput with why it has no answer.
std::vector<CodeUnit> ask_cuobjdump(const Path& plugin);

}  // namespace opsweep::doctor
