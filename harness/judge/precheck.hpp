// The SIMD pre-check: it passes the elements that are clearly within their bound, many at a time,
// and counts them as the scalar path would.
#pragma once

#include "core/accuracy.hpp"
#include "core/array.hpp"
#include "core/error_summary.hpp"
#include "core/estimates.hpp"
#include "harness/judge/width.hpp"

namespace opsweep {

// One output of one case. `got` must have a SIMD path.
struct OutputPrecheck {
  const Array& got;
  Bits poison;  // what the output was filled with, or 0; a result equal to it never passes
  const Accuracy& accuracy;
  const Array& operand;  // whose magnitudes the errors are sorted by
  bool same_shape;       // as `got`; otherwise the operand's largest magnitude is used
  const Array* single_operand;
  std::optional<double>& largest_operand;
  ErrorSummary& errors;
  WidthCheck& width;

  bool operator()(const Estimates& estimates);
};

// The largest magnitude of a finite element.
double largest_finite(const Array& array);

}  // namespace opsweep
