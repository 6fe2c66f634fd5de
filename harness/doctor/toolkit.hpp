// Which toolkits build for which GPUs, and how to ask them.
#pragma once

#include <string_view>

#include "harness/doctor/check.hpp"
#include "harness/system/device_code.hpp"

namespace opsweep::doctor {

// From "sm_62", "62" or "6.2". Throws BadInput.
int parse_architecture(std::string_view text);

// The toolkit that opsweep was built with, as 13000.
int own_toolkit();

bool can_build(int toolkit, int architecture);

// nvcc's -gencode value for machine code.
std::string gencode_for(int architecture);

// How to get code for this GPU: the flags, and another toolkit where this one will not do.
std::string build_advice(int toolkit, int architecture);

// What to do about an ArchMismatch of this code.
std::string fix_for_code(Reason code, int toolkit, const CodeTarget& target);

// Whether nvcc is there, and is the one that opsweep was built with.
Check check_toolkit(const std::string& nvcc, int toolkit);

}  // namespace opsweep::doctor
