#include "core/iteration_space.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep {

int IterationSpace::find(const Axes& axes, int axis) {
  const auto found = std::find(axes.begin(), axes.end(), axis);
  return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

Shape IterationSpace::shape(const Axes& axes) const {
  return map_to_vector(axes, [&](int axis) { return axis == stretched ? 1 : extents[axis]; });
}

Shapes IterationSpace::shapes(const std::vector<Axes>& tensors) const {
  return map_to_vector(tensors, [&](const Axes& axes) { return shape(axes); });
}

Shape IterationSpace::strides(const Axes& axes) const {
  Shape result(extents.size());
  std::int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (*axis == stretched) continue;
    result[*axis] = stride;
    stride *= std::max<std::int64_t>(extents[*axis], 1);
  }
  return result;
}

Shape IterationSpace::strides_along(const Axes& of, const Axes& along) const {
  if (along.empty()) return {};
  const Shape all = strides(of);
  return map_to_vector(along, [&](int axis) { return axis == stretched ? 0 : all[axis]; });
}

Shape IterationSpace::place(const Axes& axes, std::int64_t index) const {
  const Shape own = coordinates(shape(axes), index);
  Shape result(extents.size(), -1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != stretched) result[axes[i]] = own[i];
  }
  return result;
}

std::int64_t IterationSpace::index_at(const Axes& axes, const Shape& place) const {
  const Shape steps = strides(axes);
  std::int64_t index = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    index += steps[i] * std::max<std::int64_t>(place[i], 0);
  }
  return index;
}

IterationSpace broadcast_space(const Shapes& inputs) {
  IterationSpace space;
  for (const Shape& shape : inputs) {
    space.extents.resize(std::max(space.extents.size(), shape.size()), 1);
  }
  for (const Shape& shape : inputs) {
    auto extent = space.extents.end() - std::ssize(shape);
    for (const std::int64_t size : shape) {
      if (*extent == 1) *extent = size;
      if (size != 1 && size != *extent) {
        std::vector<std::string> words;
        for (const Shape& input : inputs) words.push_back(bracketed(input));
        throw BadInput(fmt::format("shapes {} do not broadcast: sizes {} and {} meet on one axis",
                                   join(words, " and "), *extent, size));
      }
      ++extent;
    }
  }
  space.inputs.reserve(inputs.size() + 1);
  for (const Shape& shape : inputs) {
    IterationSpace::Axes& axes = space.inputs.emplace_back();
    axes.reserve(shape.size());
    auto axis = static_cast<int>(space.extents.size() - shape.size());
    for (const std::int64_t size : shape) {
      axes.push_back(size == space.extents[axis] ? axis : IterationSpace::stretched);
      ++axis;
    }
  }
  return space;
}

}  // namespace opsweep
