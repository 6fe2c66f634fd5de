// Judges the elements that plainly pass, many at a time, and counts them as the exact way would.
#pragma once

#include "core/accuracy.hpp"
#include "core/array.hpp"
#include "core/error_summary.hpp"
#include "core/estimates.hpp"

namespace opsweep {

// One output of one case. `got` must be vectorised.
struct OutputPrecheck {
  const Array& got;
  Bits poison;  // that the output held, or 0: a result that is this is never plainly right
  const Accuracy& accuracy;
  const Array& operand;  // whose sizes the errors are sorted by
  bool same_shape;       // it has an element for each of `got`'s; else its largest counts
  const Array* single_operand;
  std::optional<double>& largest_operand;
  ErrorSummary& errors;

  bool operator()(const Estimates& estimates);
};

// The largest size of a finite element.
double largest_finite(const Array& array);

}  // namespace opsweep
