#include "core/case.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/error.hpp"
#include "core/operator.hpp"

namespace opsweep {

Shape Layout::strides(const Shape& shape) const {
  std::vector<std::size_t> inner_first(shape.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  if (order == Order::column_major) std::reverse(inner_first.begin(), inner_first.end());
  if (order == Order::last_two_swapped && shape.size() > 1) {
    std::swap(inner_first[0], inner_first[1]);
  }
  Shape result(shape.size());
  std::int64_t stride = step;
  for (const std::size_t axis : inner_first) {
    result[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (axis == inner_first[0]) stride += padding;
  }
  return result;
}

Outline::Outline(const Operator& of, DType type, Shapes input_shapes, Setup with)
    : op(&of), dtype(type), inputs(std::move(input_shapes)), setup(std::move(with)) {
  const Frame frame = op->frame(inputs);
  check_size(frame.extents);
  outputs = frame.shapes(frame.outputs);
  setup.layouts.resize(inputs.size() + outputs.size());
  if (!setup.in_place) return;

  const auto [output, input] = *setup.in_place;
  if (output < 0 || output >= std::ssize(outputs) || input < 0 || input >= std::ssize(inputs)) {
    throw BadInput(fmt::format("{} has no output {} or no input {}", op->name, output, input));
  }
  // An input that is stretched is read again after its element has been written.
  if (outputs[output] != inputs[input] || inputs[input] != frame.extents) {
    throw BadInput(fmt::format("{} cannot be written over {} unless both have shape {}",
                               op->outputs[output], op->inputs[input], bracketed(frame.extents)));
  }
  setup.layouts[inputs.size() + output] = setup.layouts[input];
}

const Shape& Outline::shape(std::size_t tensor) const {
  return tensor < inputs.size() ? inputs[tensor] : outputs[tensor - inputs.size()];
}

std::string Outline::tensor_name(std::size_t tensor) const {
  return tensor < inputs.size() ? "input " + op->inputs[tensor]
                                : "output " + op->outputs[tensor - inputs.size()];
}

bool Outline::broadcasts() const {
  return std::adjacent_find(inputs.begin(), inputs.end(), std::not_equal_to()) != inputs.end();
}

std::int64_t Outline::largest_tensor() const {
  std::int64_t largest = 0;
  for (std::size_t i = 0; i < setup.layouts.size(); ++i) {
    largest = std::max(largest, element_count(shape(i)));
  }
  return largest;
}

bool Case::is_finite() const {
  for (const Array& input : inputs) {
    for (std::int64_t i = 0; i < input.size() && input.format().is_float(); ++i) {
      if (!input.format().is_finite(input[i])) return false;
    }
  }
  return true;
}

}  // namespace opsweep
