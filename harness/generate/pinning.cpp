#include "harness/generate/pinning.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "harness/generate/axis_groups.hpp"
#include "harness/generate/generate.hpp"

namespace opsweep {
namespace {

constexpr int single_element_kind = 11;

// Pins the first input that has this axis, and brings those that were pinned up to date.
void pin_axis(CaseName& name, const IterationSpace& space, int axis) {
  for (int input = 0; input < std::ssize(space.inputs); ++input) {
    if (IterationSpace::find(space.inputs[input], axis) < 0) continue;
    name.overrides.shapes[input] = {};
    break;
  }
  for (auto& [input, shape] : name.overrides.shapes) shape = space.shape(space.inputs[input]);
}

// Axis number `which` of those that the operator wants long, with the rest as small as they go.
bool lengthen(CaseName& name, std::size_t which, std::int64_t extra, Random& random) {
  // Only some seeds give a rank that has every such axis.
  CaseName best = name;
  IterationSpace space;
  for (int i = 0; i < 24; ++i) {
    CaseName trial = name;
    trial.seed = seed_of_kind(single_element_kind, random);
    const IterationSpace other = spec_of(trial).space;
    if (other.long_axes.size() <= space.long_axes.size()) continue;
    best = trial;
    space = other;
  }
  if (which >= space.long_axes.size()) return false;
  space.extents[space.long_axes[which]] = 65535 + extra;
  pin_axis(best, space, space.long_axes[which]);
  name = best;
  return true;
}

// A size of the set, near the one that was drawn where that can be. The ends of a range are where
// a kernel's limits bite, so they come up often.
std::int64_t allowed_size(const SizeSet& set, std::int64_t drawn, Random& random) {
  constexpr std::int64_t most_affordable_end = 8192;
  if (set.empty()) throw BadInput("no size is left for one of the axes");
  if (set.listed) return random.pick(*set.listed);
  const std::int64_t first = set.round_up(set.least);
  const std::int64_t last = set.round_down(set.most);
  if (last <= most_affordable_end && random.one_in(16)) return last;
  std::int64_t size = set.round_up(drawn);
  if (size < first) size = random.one_in(4) ? first : first + size;
  if (size <= last) return size;
  return random.one_in(2) ? last : set.round_down(random.between(first, last));
}

// The least size of the set that is not below this one, or else its greatest.
std::int64_t nearest_size(const SizeSet& set, std::int64_t wanted) {
  if (set.empty()) throw BadInput("no size is left for one of the axes");
  if (!set.listed)
    return std::min(set.round_up(std::max(wanted, set.least)), set.round_down(set.most));
  const std::set<std::int64_t> sorted(set.listed->begin(), set.listed->end());
  const auto found = sorted.lower_bound(wanted);
  return found != sorted.end() ? *found : *sorted.rbegin();
}

// The geometric mean of the axes' sizes, which keeps their product and so the case's work.
std::int64_t common_size(const IterationSpace& space, const std::set<int>& axes) {
  double product = 1;
  for (const int axis : axes) product *= static_cast<double>(space.extents[axis]);
  return std::llround(std::pow(product, 1 / static_cast<double>(axes.size())));
}

// An operator that takes any rank gets one that has the axes which the rules speak of.
IterationSpace space_for(CaseName& name, const std::vector<AxisRule>& rules) {
  const CaseSpec spec = drawn_spec(name);
  const bool pointwise = name.op->is_pointwise();
  Shape first = pointwise ? spec.space.extents : spec.inputs[0];
  for (const AxisRule& rule : rules) {
    for (const InputAxis& named : rule.axes) {
      const Shape& own = pointwise ? first : spec.inputs[named.input];
      const auto missing = named.least_rank() - std::ssize(own);
      if (missing > 0 && first.size() == own.size()) first.insert(first.begin(), missing, 1);
    }
  }
  if (pointwise) return name.op->space(Shapes(spec.inputs.size(), first), {});
  if (first == spec.inputs[0]) return spec.space;
  name.overrides.shapes[0] = first;
  return drawn_spec(name).space;
}

}  // namespace

std::string plainest_family(const Operator& op, DTypes dtype) {
  return op.has_family("moderate", dtype) ? "moderate" : "dense";
}

std::uint64_t seed_of_kind(std::int64_t kind, Random& random) {
  return random.bits(32) * shape_kinds + kind;
}

// An attribute, such as topk's k, may need larger sizes than are drawn.
CaseSpec drawn_spec(CaseName name) {
  try {
    return spec_of(name);
  } catch (const BadInput&) {
    name.overrides.attributes.clear();
    return spec_of(name);
  }
}

IterationSpace conformed(const Operator& op, const IterationSpace& space) {
  if (op.is_pointwise()) return op.space(Shapes(op.inputs.size(), space.extents), space.attributes);
  return op.space(op.conform(space.shapes(space.inputs), space.attributes), space.attributes);
}

void pin_space(CaseName& name, const IterationSpace& space) {
  name.overrides.shapes.clear();
  std::set<int> pinned;
  for (int input = 0; input < std::ssize(space.inputs); ++input) {
    const std::size_t before = pinned.size();
    pinned.insert(space.inputs[input].begin(), space.inputs[input].end());
    if (pinned.size() > before) name.overrides.shapes[input] = space.shape(space.inputs[input]);
  }
}

// An axis past 65,535 overflows grid.y and 16-bit indices.
bool pin_long_axis(CaseName& name, bool tall, Random& random) {
  const std::int64_t extra = random.between(1, 999);

  // They look for faults of indexing, so every element should count. Integers also make a
  // long sum exact, where a bound would be too wide to miss a term.
  CaseName rare = name;
  if (name.op->has_family("dense", name.dtype)) rare.family = plainest_family(*name.op, name.dtype);
  if (name.op->has_family("whole", name.dtype)) rare.family = "whole";
  // Integer sums are exact anyway, and these outgrow a float.
  if (!format_of(name.dtype.input).is_float() && name.op->has_family("positive", name.dtype))
    rare.family = "positive";
  if (name.op->is_pointwise()) {
    rare.overrides.shapes[0] = tall ? Shape{65535 + extra, 1} : Shape{1, 65535 + extra};
  } else if (!lengthen(rare, tall ? 0 : 1, extra, random)) {
    return false;
  }
  name = rare;
  return true;
}

void obey(CaseName& name, const std::vector<AxisRule>& rules, Random& random) {
  if (rules.empty()) return;
  IterationSpace space = space_for(name, rules);
  const IterationSpace before = space;
  IterationSpace::Axes ruled;
  for (const AxisGroup& group : axis_groups(space, rules)) {
    const std::int64_t size = allowed_size(group.sizes, common_size(space, group.axes), random);
    for (const int axis : group.axes) space.extents[ruled.emplace_back(axis)] = size;
  }
  for (const AxisRule& rule : rules) {
    for (const InputAxis& named : rule.axes)
      name.overrides.shapes[name.op->is_pointwise() ? 0 : named.input] = {};
  }
  // The free axes give way, so that a large fixed width does not multiply the case's size. A rare
  // case keeps its long axis for as long as that is affordable.
  for (const auto& [input, shape] : name.overrides.shapes) {
    const IterationSpace::Axes& axes = space.inputs[input];
    const std::int64_t drawn = element_count(before.shape(axes));
    const std::int64_t most =
        drawn > 65535 ? std::max<std::int64_t>(4 * drawn, 1 << 20) : 4 * drawn;
    for (const int axis : axes) {
      while (IterationSpace::find(ruled, axis) < 0 && space.extents[axis] > 3 &&
             element_count(space.shape(axes)) > most) {
        space.extents[axis] /= 2;
      }
    }
  }
  Shapes shapes = space.shapes(space.inputs);
  if (name.overrides.shapes.size() > 1) shapes = name.op->conform(shapes, space.attributes);
  for (auto& [input, shape] : name.overrides.shapes) shape = shapes[input];
}

IterationSpace nearest_allowed(const Operator& op, IterationSpace space,
                               const std::vector<AxisRule>& rules) {
  for (const AxisGroup& group : axis_groups(space, rules)) {
    std::int64_t longest = 0;
    for (const int axis : group.axes) longest = std::max(longest, space.extents[axis]);
    for (const int axis : group.axes) space.extents[axis] = nearest_size(group.sizes, longest);
  }
  return conformed(op, space);
}

std::optional<AxisRule> guess_equal_axes(const CaseName& name, Random& random) {
  const Shapes inputs = spec_of(name).inputs;
  std::vector<InputAxis> all;
  for (int input = 0; input < std::ssize(inputs); ++input) {
    for (int axis = 0; axis < std::ssize(inputs[input]); ++axis) all.push_back({input, axis});
  }
  if (all.empty()) return std::nullopt;
  return AxisRule{{Declaration::Kind::same_dim}, {random.pick(all), random.pick(all)}};
}

void multiply_batch(CaseName& name, std::int64_t factor) {
  IterationSpace space = spec_of(name).space;
  if (space.batch < 0) throw BadInput("its tensors have no axis of independent rows");
  space.extents[space.batch] *= factor;
  pin_axis(name, space, space.batch);
}

}  // namespace opsweep
