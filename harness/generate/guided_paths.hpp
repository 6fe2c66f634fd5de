// The paths through a kernel that a search has found. One case may come to a fault and not show it,
// so each path then meets every family, the declared layouts and other values of the attributes.
#pragma once

#include <deque>

#include "harness/generate/guided.hpp"
#include "harness/generate/guided_samples.hpp"

namespace opsweep::guided {

struct Allowance {
  std::int64_t cases = 0;
  double work = 0;
};

// `families` are those of the sweep. It takes the paths with new lines first, and the others as far
// as the allowance goes.
void revisit_paths(const std::deque<Samples>& spaces, const std::vector<std::string>& families,
                   Allowance allowance, const RunCase& run);

}  // namespace opsweep::guided
