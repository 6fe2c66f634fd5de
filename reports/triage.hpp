// What a failing sweep ends with: the declarations to paste, and the faults that none explains.
#pragma once

#include <string>

#include "reports/results.hpp"

namespace opsweep {

// Empty where there is no finding. The dtypes of a kernel share a line where theirs would be alike.
std::string triage_text(const Results& results);

}  // namespace opsweep
