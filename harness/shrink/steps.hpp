// The ways to make a case simpler, most promising first.
#pragma once

#include <array>

#include "harness/shrink/shrink.hpp"

namespace opsweep {

using ShrinkStep = std::function<Case(const Case&)>;

std::vector<ShrinkStep> shape_steps(const Failure& failure);
std::vector<ShrinkStep> value_steps(const Failure& failure);

// Compared in order: the largest tensor, broadcasting, ranks, layout, then the values' digits.
using Cost = std::array<std::int64_t, 5>;
Cost cost_of(const Case& c);

// The same case with the frame's `axis` cut to `length` from `start`, or repeated to reach it.
Case with_window(const Case& c, int axis, std::int64_t start, std::int64_t length);

}  // namespace opsweep
