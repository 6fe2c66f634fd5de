#include "harness/generate/fitting.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "harness/generate/axis_groups.hpp"
#include "harness/generate/budget.hpp"
#include "harness/generate/pinning.hpp"

namespace opsweep {
namespace {

constexpr double several_rows = 3;

// Those of the rules, and one for each other axis of the inputs.
std::vector<AxisGroup> groups_to_cut(const IterationSpace& space,
                                     const std::vector<AxisRule>& rules) {
  std::vector<AxisGroup> groups = axis_groups(space, rules);
  for (const IterationSpace::Axes& axes : space.inputs) {
    for (const int axis : axes) {
      const auto has_axis = [axis](const AxisGroup& group) { return group.axes.contains(axis); };
      if (std::ranges::none_of(groups, has_axis)) groups.push_back({{axis}, {}});
    }
  }
  std::erase_if(groups, [](const AxisGroup& group) { return group.sizes.listed.has_value(); });
  return groups;
}

// About three quarters of the size. A multiple of 16 stays one, since fast paths often need that.
std::int64_t shorter(std::int64_t size, const SizeSet& allowed) {
  std::int64_t wanted = size * 3 / 4;
  if (size % 16 == 0 && size > 16) wanted = wanted / 16 * 16;
  const std::int64_t least = allowed.round_up(std::max<std::int64_t>(allowed.least, 1));
  return std::max(allowed.round_down(wanted), least);
}

// Nothing where the group cannot be cut, or where its size follows from those of others.
std::optional<IterationSpace> cut(const Operator& op, IterationSpace space, const AxisGroup& group,
                                  const std::vector<AxisRule>& rules) try {
  const int first = *group.axes.begin();
  const std::int64_t size = space.extents[first];
  for (const int axis : group.axes) space.extents[axis] = shorter(size, group.sizes);
  space = conformed(op, space);
  const Shapes inputs = space.shapes(space.inputs);
  const auto allows = [&](const AxisRule& rule) { return rule.allows(inputs); };
  if (space.extents[first] >= size || !std::ranges::all_of(rules, allows)) return std::nullopt;
  return space;
} catch (const BadInput&) {
  return std::nullopt;
}

}  // namespace

IterationSpace fitted(const Operator& op, DTypes dtype, IterationSpace space,
                      const std::vector<AxisRule>& rules, double most_work) {
  const auto work = [&](const IterationSpace& one) { return work_of(op, dtype, one); };
  if (work(space) <= most_work) return space;
  std::vector<AxisGroup> groups = groups_to_cut(space, rules);
  std::vector<IterationSpace> steps{std::move(space)};
  while (!groups.empty() && several_rows * work(steps.back()) > most_work) {
    const auto longest = std::ranges::max_element(groups, {}, [&](const AxisGroup& group) {
      return steps.back().extents[*group.axes.begin()];
    });
    if (auto smaller = cut(op, steps.back(), *longest, rules)) {
      steps.push_back(std::move(*smaller));
    } else {
      groups.erase(longest);
    }
  }
  const double least = work(steps.back());
  const double allowed =
      std::max({most_work, least, std::min(several_rows * least, budget::limit)});
  return *std::ranges::find_if(steps, [&](const auto& step) { return work(step) <= allowed; });
}

void fit(CaseName& name, const CaseSpec& spec, const std::vector<AxisRule>& rules,
         double most_work) {
  const Operator& op = *name.op;
  pin_space(name, fitted(op, name.dtype, conformed(op, spec.space), rules, most_work));
}

}  // namespace opsweep
