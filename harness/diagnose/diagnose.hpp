// From a fault record to a finding: rerun, shrink and explain.
#pragma once

#include <functional>

#include "harness/diagnose/fault_record.hpp"

namespace opsweep {

struct Diagnosis {
  FaultRecord record;
  Case shrunk;
  Finding finding;                // with no seed file or replay command yet
  std::optional<CaseName> after;  // the earlier call that the fault needs
  int reruns = 0;                 // that a replay should allow, where even this very case can pass
};

// The cases that a sweep ran before the record's, the latest first.
using EarlierCases = std::function<std::vector<CaseName>()>;

Diagnosis diagnose(const FaultRecord& record, Checker& checker, const EarlierCases& earlier = {});

}  // namespace opsweep
