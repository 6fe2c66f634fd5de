#include <set>

#include "core/operator.hpp"
#include "harness/generate/budget.hpp"
#include "harness/shrink/steps.hpp"

namespace opsweep {
namespace {

// A fault may need a multiple of 16, an odd width or a second block, so halving is not enough:
// try the lengths around each power of two, and then ever smaller cuts. Those cost nearly as much
// as the case itself, so a large case gets only the lengths at which a threshold is likely.
std::set<std::int64_t> shorter_lengths(std::int64_t extent, bool large) {
  std::set<std::int64_t> lengths;
  for (std::int64_t power = 1; power < extent; power *= 2) {
    lengths.insert({power, power + 1});
    if (!large) lengths.insert({std::max<std::int64_t>(power - 1, 1), extent - power});
  }
  lengths.erase(extent);
  return lengths;
}

Case flattened(const Case& c) {
  const IterationSpace space = c.space();
  Case flat = c;
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const Array expanded = c.inputs[i].gather(space.extents, space.strides(space.inputs[i]));
    flat.inputs[i] = expanded.gather({expanded.size()}, {1});
  }
  return flat;
}

template <class Edit>
ShrinkStep setup_step(Edit edit) {
  return [edit](Case c) {
    edit(c.setup);
    return c;
  };
}

void add_layout_steps(const Case& c, std::vector<ShrinkStep>& steps) {
  steps.push_back(setup_step([](Setup& setup) { setup.graph = false; }));
  steps.push_back(setup_step([](Setup& setup) { setup.schedule = 0; }));
  steps.push_back(setup_step([](Setup& setup) { setup.in_place.reset(); }));
  steps.push_back(setup_step([](Setup& setup) { setup.nonblocking_stream = false; }));
  for (std::size_t i = 0; i < c.setup.layouts.size(); ++i) {
    if (c.setup.layouts[i] == Layout()) continue;
    const auto add = [&](auto edit) {
      steps.push_back(setup_step([=](Setup& setup) { edit(setup.layouts[i]); }));
    };
    add([](Layout& layout) { layout = {}; });
    add([](Layout& layout) { layout.order = Layout::Order::row_major; });
    add([](Layout& layout) { layout.expanded = Layout::Expanded::none; });
    add([](Layout& layout) { layout.step = 1; });
    add([](Layout& layout) { layout.padding = 0; });
    add([](Layout& layout) { layout.offset = 0; });
    add([](Layout& layout) { layout.offset = 1; });
  }
}

void add_attribute_steps(const Case& c, std::vector<ShrinkStep>& steps) {
  for (const Attribute& attribute : c.op->attributes) {
    const auto plain = simplest_value(attribute);
    if (!plain) continue;
    for (const double value : {*plain, *plain + 1}) {
      steps.emplace_back([value, &attribute](Case changed) {
        changed.attributes[attribute.name] = value;
        attribute.check(value);
        return made_consistent(std::move(changed));
      });
    }
  }
}

// A kernel may take two axes only at one size, so that neither can be cut alone.
void add_paired_steps(const IterationSpace& space, bool large, std::vector<ShrinkStep>& steps) {
  for (int axis = 0; axis < std::ssize(space.extents); ++axis) {
    for (int other = 0; other < axis; ++other) {
      if (space.extents[other] != space.extents[axis]) continue;
      for (const std::int64_t length : shorter_lengths(space.extents[axis], large)) {
        steps.emplace_back([=](const Case& c) {
          return with_window(with_window(c, axis, 0, length), other, 0, length);
        });
      }
    }
  }
}

}  // namespace

Shape input_coordinates(const IterationSpace& space, const Mismatch& at) {
  Shape place = space.place(space.outputs[at.output], at.index);
  for (const int axis : space.row) place[axis] = -1;
  return place;
}

std::vector<ShrinkStep> shape_steps(const Failure& failure) {
  const IterationSpace space = failure.c.space();
  const int rank = static_cast<int>(space.extents.size());
  const auto& mismatch = failure.fault.mismatch;
  const Shape focus =
      mismatch ? space.place(space.outputs[mismatch->output], mismatch->index) : Shape(rank, -1);
  // Each try of a repeated case takes long, and a fault that needs the repeats needs their size.
  if (failure.c.setup.repeats != 1) return {setup_step([](Setup& setup) { setup.repeats = 1; })};
  const bool large = work_of(failure.c.spec()) > budget::small_case;
  std::vector<ShrinkStep> steps;
  add_layout_steps(failure.c, steps);
  add_attribute_steps(failure.c, steps);

  // Most faults of value need nothing but the element that showed them.
  if (mismatch) {
    steps.emplace_back([=, behind = input_coordinates(space, *mismatch)](Case c) {
      for (int axis = 0; axis < rank; ++axis) {
        if (behind[axis] >= 0) c = with_window(c, axis, behind[axis], 1);
      }
      return c;
    });
  }
  if (failure.c.op->is_pointwise()) steps.emplace_back(flattened);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = space.extents[axis];
    if (extent == 1 || element_count(space.extents) == 0) {
      steps.emplace_back([=](const Case& c) { return without_axis(c, axis); });
    }
    for (const std::int64_t length : shorter_lengths(extent, large)) {
      // From the start, and around the failing element with its place in a vector kept. With no
      // such element, from the end.
      const std::int64_t last = extent - length;
      const std::int64_t other =
          focus[axis] < 0 ? last : std::min(focus[axis] / length * length, last);
      for (const std::int64_t start : std::set<std::int64_t>{0, other}) {
        steps.emplace_back([=](const Case& c) { return with_window(c, axis, start, length); });
      }
    }
  }
  add_paired_steps(space, large, steps);
  return steps;
}

}  // namespace opsweep
