#pragma once

#include "harness/diagnose/diagnose.hpp"

namespace opsweep {

// Tries what would show this finding to be a symptom, whatever other faults are known so far: they
// may be seen later, or in another shard. reports/symptoms.hpp weighs what it gives.
std::vector<std::string> gather_evidence(const Diagnosis& diagnosis, Checker& checker);

}  // namespace opsweep
