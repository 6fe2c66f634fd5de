// What some of one kernel's cases came to. It does not grow with the number of cases.
#pragma once

#include "harness/diagnose/fault_record.hpp"

namespace opsweep {

struct KernelStats : KernelTotals {
  std::vector<FaultRecord> records;
  std::optional<CaseName> first_failed;
  std::optional<NoVerdict> obstacle;  // what ended these cases early
  Message objection;                  // why a seed did not apply

  void add(const Verdict& verdict);
  void add(const FaultRecord& record);

  // The cases that came next.
  void add(const KernelStats& later);

  // Makes too many hangs an obstacle.
  void weigh_hangs();
};

}  // namespace opsweep
