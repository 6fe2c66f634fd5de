#include <set>
#include <utility>

#include "core/operator.hpp"
#include "harness/shrink/steps.hpp"

namespace opsweep {
namespace {

Frame frame_of(const Case& c) { return c.op->frame(shapes_of(c.inputs)); }

// A fault may need a multiple of 16, an odd width or a second block, so halving is not enough:
// try the lengths around each power of two, and then ever smaller cuts.
std::set<std::int64_t> shorter_lengths(std::int64_t extent) {
  std::set<std::int64_t> lengths;
  for (std::int64_t power = 1; power < extent; power *= 2) {
    lengths.insert({std::max<std::int64_t>(power - 1, 1), power, power + 1, extent - power});
  }
  lengths.erase(extent);
  return lengths;
}

Case flattened(const Case& c) {
  const Frame frame = frame_of(c);
  Case flat = c;
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const Array whole = c.inputs[i].gather(frame.extents, frame.strides(frame.inputs[i]));
    flat.inputs[i] = whole.gather({whole.size()}, {1});
  }
  return flat;
}

// Drops an axis of the frame, counted from the end, by keeping its first slice.
Case without_axis(const Case& c, std::ptrdiff_t back) {
  Case smaller = c;
  for (Array& input : smaller.inputs) {
    Shape shape = input.shape();
    if (std::ssize(shape) < back || shape.end()[-back] == 0) continue;
    Shape strides = row_major_strides(shape);
    shape.erase(shape.end() - back);
    strides.erase(strides.end() - back);
    input = input.gather(shape, strides);
  }
  return smaller;
}

template <class Edit>
ShrinkStep setup_step(Edit edit) {
  return [edit](Case c) {
    edit(c.setup);
    return c;
  };
}

void add_layout_steps(const Case& c, std::vector<ShrinkStep>& steps) {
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
    add([](Layout& layout) { layout.step = 1; });
    add([](Layout& layout) { layout.padding = 0; });
    add([](Layout& layout) { layout.offset = 0; });
    add([](Layout& layout) { layout.offset = 1; });
  }
}

}  // namespace

Case with_window(const Case& c, int axis, std::int64_t start, std::int64_t length) {
  const Frame frame = frame_of(c);
  Case result = c;
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    const Frame::Axes& axes = frame.inputs[i];
    const auto own = std::find(axes.begin(), axes.end(), axis) - axes.begin();
    if (own == std::ssize(axes)) continue;
    const Array& input = c.inputs[i];
    Shape shape = input.shape();
    const std::int64_t extent = std::exchange(shape[own], length);
    const std::int64_t inner = row_major_strides(shape)[own];
    Array& cut = result.inputs[i] = Array(input.dtype(), shape);
    for (std::int64_t run = 0; run * inner < cut.size() && extent > 0; ++run) {
      const std::int64_t from = run / length * extent + (start + run % length) % extent;
      for (std::int64_t k = 0; k < inner; ++k) cut.set(run * inner + k, input[from * inner + k]);
    }
  }
  return result;
}

std::vector<ShrinkStep> shape_steps(const Failure& failure) {
  const Frame frame = frame_of(failure.c);
  const int rank = static_cast<int>(frame.extents.size());
  const auto& mismatch = failure.fault.mismatch;
  const Shape focus =
      mismatch ? frame.place(frame.outputs[mismatch->output], mismatch->index) : Shape(rank, -1);
  std::vector<ShrinkStep> steps;
  add_layout_steps(failure.c, steps);

  // Most faults of value need nothing but the element that showed them.
  if (mismatch) {
    steps.emplace_back([=](Case c) {
      for (int axis = 0; axis < rank; ++axis) {
        if (focus[axis] >= 0) c = with_window(c, axis, focus[axis], 1);
      }
      return c;
    });
  }
  steps.emplace_back(flattened);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = frame.extents[axis];
    if (extent == 1 || element_count(frame.extents) == 0) {
      steps.emplace_back([=](const Case& c) { return without_axis(c, rank - axis); });
    }
    for (const std::int64_t length : shorter_lengths(extent)) {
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
  return steps;
}

}  // namespace opsweep
