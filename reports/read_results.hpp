// The inverse of json.hpp. Keys that it does not know are ignored, since a later release may add
// some. Everything here throws BadInput, which names the place but not the file.
#pragma once

#include "reports/json_input.hpp"
#include "reports/results.hpp"

namespace opsweep {

constexpr int most_results_mebibytes = 64;

// It also refuses results that contradict themselves, such as a pass with a finding.
Results parse_results(std::string_view text);

Finding read_finding(const Field& json);
DeviceInfo read_device(const Field& json);

}  // namespace opsweep
