#pragma once

#include "harness/diagnose/diagnose.hpp"
#include "harness/sweep/assignment.hpp"

namespace opsweep {

// Gives the finding its replay command and its seed file. That is written if it needs one and the
// fault is not on file. Gives what went wrong in writing it, or "".
std::string record_finding(const Diagnosis& diagnosis, Finding& finding,
                           const Assignment& assignment, const SweepSettings& settings,
                           bool needs_file);

}  // namespace opsweep
