#pragma once

#include "harness/sweep/diagnose.hpp"

namespace opsweep {

// Gives the finding its seed file, a new one unless the fault is on file, and its replay command.
// Where the file cannot be written it returns the reason, and the command uses the case's name.
std::string keep(Diagnosis& diagnosis, const Assignment& assignment, const SweepSettings& settings);

}  // namespace opsweep
