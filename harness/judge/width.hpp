// Tells a bound that would accept zeros, and so has judged nothing, whoever set it.
#pragma once

#include "core/accuracy.hpp"
#include "core/array.hpp"

namespace opsweep {

// Any bound accepts zero for an element that happens to be near it. So an absolute bound is too
// wide only if it also reaches the root mean square of the output. That is taken from the kernel's
// results, which are at hand: if they are far too small, more elements count as not judged.
class WidthCheck {
 public:
  // It borrows both.
  WidthCheck(const Array& got, const Accuracy& accuracy);

  bool is_too_wide(const Expected& expected);

  // Whether some element may be too wide, if the derived bounds of those near zero reach this.
  bool may_be_too_wide(double derived_atol);

 private:
  bool reaches_typical(double atol);

  const Array& got_;
  const Accuracy& accuracy_;
  double underflow_;  // an allowance this small is only for flushing to zero
  std::optional<double> typical_;
};

}  // namespace opsweep
