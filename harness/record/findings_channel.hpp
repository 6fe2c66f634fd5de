// Findings for <opsweep/check.hpp>, which has no JSON reader.
//
// They go to the file that OPSWEEP_FINDINGS_FILE names, as keys and values that each end in a NUL.
// The key "finding" starts one, and "end" comes last. A reader passes over keys that it does not
// know, so keys may be added, and never changed.
#pragma once

#include "reports/results.hpp"

namespace opsweep {

// Does nothing where that variable is not set. Throws BadInput.
void hand_over_findings(const Results& results);

}  // namespace opsweep
