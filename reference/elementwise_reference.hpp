// Applies one output's rules over broadcast inputs.
#pragma once

#include "reference/elementwise.hpp"

namespace opsweep::reference {

struct OutputRules {
  Rule real;
  IntegerRule integer = nullptr;
  bool gradient = false;
  bool (*forward_is_nan)(double a, double b) = nullptr;
  Step step = Step::none;
  simd::Elementwise simd_rule = {};
};

std::unique_ptr<Reference> elementwise_reference(const OutputRules& rules, const Case& c,
                                                 int output, const Accuracy& accuracy);

}  // namespace opsweep::reference
