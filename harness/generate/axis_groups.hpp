// A kernel's rules for its inputs' axes, in terms of the iteration space's.
#pragma once

#include <set>

#include "core/axis_rule.hpp"
#include "core/iteration_space.hpp"

namespace opsweep {

// Axes of the iteration space that must have one size.
struct AxisGroup {
  std::set<int> axes;
  SizeSet sizes;
};

// No two groups share an axis. Throws BadInput if an input lacks an axis that a rule speaks of.
std::vector<AxisGroup> axis_groups(const IterationSpace& space, const std::vector<AxisRule>& rules);

}  // namespace opsweep
