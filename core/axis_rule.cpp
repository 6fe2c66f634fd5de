#include "core/axis_rule.hpp"

#include <algorithm>
#include <numeric>

namespace opsweep {

bool SizeSet::contains(std::int64_t size) const {
  return size % multiple == 0 && size >= least && size <= most &&
         (!listed || std::ranges::count(*listed, size) > 0);
}

bool SizeSet::empty() const {
  if (!listed) return round_up(least) > most;
  return std::ranges::none_of(*listed, [&](std::int64_t size) { return contains(size); });
}

void SizeSet::intersect(const SizeSet& other) {
  // No case has a size past this limit, so any larger multiple leaves 0 alone, as this one does.
  multiple = std::min<std::int64_t>(std::lcm(multiple, other.multiple), max_case_elements + 1);
  least = std::max(least, other.least);
  most = std::min(most, other.most);
  if (!listed) listed = other.listed;
  if (!listed) return;
  const SizeSet before = *this;
  std::erase_if(*listed,
                [&](std::int64_t size) { return !before.contains(size) || !other.contains(size); });
}

int InputAxis::axis_in(const Shape& shape) const {
  return axis < 0 ? axis + static_cast<int>(shape.size()) : axis;
}

std::optional<std::int64_t> InputAxis::size_in(const Shapes& inputs) const {
  const Shape& shape = inputs[input];
  if (std::ssize(shape) < least_rank()) return std::nullopt;
  return shape[axis_in(shape)];
}

bool AxisRule::allows(const Shapes& inputs) const {
  const auto size = axes[0].size_in(inputs);
  return size && sizes.contains(*size) && axes.back().size_in(inputs) == size;
}

}  // namespace opsweep
