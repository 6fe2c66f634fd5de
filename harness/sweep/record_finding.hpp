#pragma once

#include "harness/diagnose/diagnose.hpp"

namespace opsweep {

std::string replay_command(const Diagnosis& diagnosis, const Finding& finding,
                           const KernelEntry& kernel, const SweepSettings& settings);

// Gives the finding its replay command and its seed file. That is written if it needs one and the
// fault is not on file. Gives what went wrong in writing it, or "".
std::string record_finding(const Diagnosis& diagnosis, Finding& finding,
                           const Assignment& assignment, const SweepSettings& settings,
                           bool needs_file);

}  // namespace opsweep
