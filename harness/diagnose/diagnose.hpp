// From a fault record to a finding: rerun, shrink and explain.
#pragma once

#include "harness/diagnose/fault_record.hpp"

namespace opsweep {

struct Diagnosis {
  FaultRecord record;
  Case shrunk;
  Finding finding;                // with no seed file or replay command yet
  std::optional<CaseName> after;  // the earlier call that the fault needs
  int reruns = 0;                 // that a replay should allow, where even this very case can pass
};

Diagnosis diagnose(const FaultRecord& record, Checker& checker);

}  // namespace opsweep
