// The ways to make a case simpler, most promising first.
#pragma once

#include <array>

#include "harness/shrink/resize.hpp"
#include "harness/shrink/shrink.hpp"

namespace opsweep {

using ShrinkStep = std::function<Case(const Case&)>;

std::vector<ShrinkStep> fill_steps(const Failure& failure);
std::vector<ShrinkStep> shape_steps(const Failure& failure);
std::vector<ShrinkStep> value_steps(const Failure& failure);

// Compared in order: attributes, the largest tensor, broadcasting, terms, all elements, ranks,
// layout, then the values' digits.
using Cost = std::array<std::int64_t, 8>;
Cost cost_of(const Case& c);

// The plainest value of an attribute that counts something; nothing for any other.
inline std::optional<double> simplest_value(const Attribute& attribute) {
  if (!attribute.integer || attribute.name == "axis") return {};
  return std::max(attribute.least, 0.0);
}

// The iteration space's coordinates of the inputs behind a failing element; -1 where all of an axis
// counts.
Shape input_coordinates(const IterationSpace& space, const Mismatch& at);

}  // namespace opsweep
