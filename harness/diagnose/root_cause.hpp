// Tells a case's faults from their symptoms. symptoms.hpp does the same for a kernel's findings,
// which may come from different cases.
#pragma once

#include "harness/diagnose/checker.hpp"

namespace opsweep {

// The site of an uninitialized_read whose memory is an output, whichever line reads it.
constexpr std::string_view stale_output_site = "an output";

// Drops each fault that another of the same run accounts for. Wrong values take more runs to tell.
void drop_symptoms(Faults& faults);

// Runs the case again with one thing changed, and replaces the verdict's faults by their cause
// where that proves to be what an output held, the schedule or the stream.
void find_root_causes(const Case& c, Checker& checker, Verdict& verdict);

Case with_other_poison(Case c);

}  // namespace opsweep
