// The pre-check's inner loop: how far each result is from its estimate.
#pragma once

#include "core/accuracy.hpp"
#include "core/estimates.hpp"

namespace opsweep::simd {

// Results as floats, with room for what is measured of each.
struct Results {
  const Format& format;
  const float* got;
  std::optional<float> poison;  // a result with these bits never passes
  double* ulps;
  float* used;  // of the bound; not above 0 for a result that is correctly rounded

  // Floats that will be read next, and are fetched meanwhile. They need not exist.
  std::array<const std::byte*, 2> ahead;
};

struct Measures {
  bool passed = false;  // or else the rest means nothing
  std::int64_t not_judged = 0;
  std::int64_t inexact = 0;
  double ulps = 0, used = 0, relative = 0, absolute = 0;  // the largest of each
  double widest = 0;  // the largest finite atol that reaches half of its estimate
};

Measures measure(const Results& results, const Estimates& estimates, const Accuracy& accuracy);

}  // namespace opsweep::simd
