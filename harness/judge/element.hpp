// The pass rule for one element that is not simply the correctly rounded result.
#pragma once

#include "core/accuracy.hpp"
#include "core/fault.hpp"

namespace opsweep {

struct Ruling {
  std::optional<Cause> cause;            // nothing for a pass
  std::optional<Mismatch::Error> error;  // where a distance was measured
  double bound_fraction = 0;
  double bound_used = 0;  // the same, with the last rounding taken from both error and bound
  double relative = 0;
  double places = 0;  // how many numbers away from the correctly rounded one
};

// Special values are decided first, then steps, then distance. Only proven closeness passes.
Ruling rule_on(const Expected& expected, Bits got, const Format& format, const Accuracy& accuracy);

}  // namespace opsweep
