// The gate's verdict for a terminal and for a script. These return the text; they print nothing.
#pragma once

#include "reports/gate.hpp"

namespace opsweep {

// After the first few of many like remarks, it gives only the kernels' names.
std::string gate_console_text(const GateVerdict& verdict, const std::vector<Run>& runs,
                              bool has_baseline);

// Every remark in full.
std::string gate_json_text(const GateVerdict& verdict);

}  // namespace opsweep
