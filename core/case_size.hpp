// A case that is run is copied many times over, so it must be small. One that is only judged, where
// its arrays lie, need not be.
#pragma once

#include "core/case.hpp"

namespace opsweep {

// Throws BadInput if a tensor is past max_case_elements.
void check_runnable(const CaseSpec& spec);

// Case::complete(), without that check.
void complete_for_judging(Case& c);

}  // namespace opsweep
