// What `gate` and `report` share. Both throw BadInput.
#pragma once

#include "harness/cli/arguments.hpp"
#include "reports/gate.hpp"

namespace opsweep {

std::vector<Run> read_runs(const std::vector<std::string>& paths);

// Today's verdict on these runs, under --policy and against --baseline.
GateVerdict gate_verdict(const Arguments& arguments, const std::vector<Run>& runs);

}  // namespace opsweep
