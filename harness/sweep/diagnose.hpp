// From a sighting to a finding: rerun, shrink, explain and record.
#pragma once

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/tally.hpp"

namespace opsweep {

struct Diagnosis {
  Finding finding;
  std::string record_error;  // why its seed file could not be written
};

Diagnosis diagnose(const Sighting& sighting, const Assignment& assignment, Checker& checker,
                   const SweepSettings& settings);

}  // namespace opsweep
