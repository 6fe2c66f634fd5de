// How far one kernel's sweep has come: all that it takes to go on from there.
#pragma once

#include "harness/sweep/assignment.hpp"
#include "harness/sweep/kernel_stats.hpp"

namespace opsweep {

// A kernel's own cases count from 0. Its recorded seeds, taken together, stand before them.
constexpr std::int64_t recorded_position = -1;

// Guided cases are numbered from here, which is past any planned case.
constexpr std::int64_t first_guided_number = std::int64_t{1} << 50;

struct KernelState {
  std::int64_t next = recorded_position;  // `total` covers every position before this
  KernelStats total;
  double seconds = 0;  // that jobs have spent on those cases
  std::vector<Finding>
      findings;  // one for each fault record diagnosed so far, with no symptom folded

  // From batches that were stopped, and will run again. A rare fault may not show a second time,
  // and is no less a finding.
  std::vector<FaultRecord> set_aside;

  // With those that `total` lacks added to it.
  KernelState with_set_aside() const;
};

// For the journal. The bytes are for the build that wrote them alone.
std::string encode_state(const KernelState& state, const Assignment& assignment,
                         const Catalogue& catalogue);
KernelState decode_state(std::string_view bytes, const Assignment& assignment,
                         const Catalogue& catalogue);

}  // namespace opsweep
