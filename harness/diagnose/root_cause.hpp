// Finds the cause behind a case's wrong results, by running it again with one thing changed.
#pragma once

#include "harness/diagnose/checker.hpp"

namespace opsweep {

// The site of an uninitialized_read whose memory is an output, whichever line reads it.
constexpr std::string_view stale_output_site = "an output";

// Replaces the verdict's faults by their cause, where that proves to be what an output held, the
// schedule or the stream.
void find_root_causes(const Case& c, Checker& checker, Verdict& verdict);

Case with_other_poison(Case c);

}  // namespace opsweep
