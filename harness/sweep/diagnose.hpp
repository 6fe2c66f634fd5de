// From sightings to findings: rerun, shrink and explain.
#pragma once

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/tally.hpp"

namespace opsweep {

struct Diagnosis {
  Sighting sighting;
  Case shrunk;
  Finding finding;                // with no seed file or replay command yet
  std::optional<CaseName> after;  // the earlier call that the fault needs
  int reruns = 0;                 // that a replay should allow, where even this very case can pass
};

// One for each distinct fault: a sighting that proves to be another's symptom becomes a note on it.
std::vector<Diagnosis> diagnose(const std::vector<Sighting>& sightings, Checker& checker,
                                const SweepSettings& settings);

}  // namespace opsweep
