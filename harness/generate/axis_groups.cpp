#include "harness/generate/axis_groups.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace opsweep {

std::vector<AxisGroup> axis_groups(const IterationSpace& space,
                                   const std::vector<AxisRule>& rules) {
  std::vector<AxisGroup> groups;
  for (const AxisRule& rule : rules) {
    AxisGroup group;
    group.sizes.intersect(rule.sizes);
    for (const InputAxis& named : rule.axes) {
      const IterationSpace::Axes& axes = space.inputs[named.input];
      if (std::ssize(axes) < named.least_rank()) throw BadInput("an input has no such axis");
      group.axes.insert(axes[named.axis_in(space.shape(axes))]);
    }
    for (auto other = groups.begin(); other != groups.end();) {
      if (std::ranges::find_first_of(other->axes, group.axes) == other->axes.end()) {
        ++other;
        continue;
      }
      group.axes.merge(other->axes);
      group.sizes.intersect(other->sizes);
      other = groups.erase(other);
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace opsweep
