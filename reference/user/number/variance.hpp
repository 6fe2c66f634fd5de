// A lower limit on a variance, for rows whose mean is so large that its error swamps the variance.
//
// An error in the mean only adds to the sum of (x - mean)^2. Welford's recurrence may lose some of
// it, but its partial means must cross any gap of several ULPs. So a kernel is taken to see at
// least a fifth of the standard deviation, a chosen margin which operators/norm.cpp has too. The
// bound that follows is far too wide to count as judged. It still fails the NaN or the blow-up that
// E[x^2] - E[x]^2 gives on such a row.
#pragma once

#include "reference/user/number/tracked_value.hpp"

namespace opsweep::reference::variance {

constexpr double margin = 5;

// Of the product of two numbers.
template <class Number>
trait::Set square_traits(const Number& a, const Number& b, double u) {
  const bool is_centred = a.is_sum() && a.has(trait::mean) && a.operands <= 3;
  if (!is_centred || !(a.value == b.value) || a.error != b.error) return 0;
  // `large` is about twice the mean, so that is 4 to 8 ULPs.
  return trait::centred_square | (a.magnitude() > 4 * u * a.large ? trait::wide_gap : 0);
}

// Whether a sum becomes one when it is multiplied or divided by `count`.
template <class Number>
bool is_made_by(const Number& sum, const Number& count) {
  return sum.is_sum() && sum.has(trait::centred_square) && sum.has(trait::wide_gap) &&
         sum.count > 8 && count.as_double() > 100 * count.error;
}

// Whether x is a variance, perhaps plus an epsilon, that its error alone would leave without a
// root.
template <class Number>
bool is_swamped(const Number& x, double error) {
  const bool is_positive =
      x.is_sum() ? x.operands <= 2 && x.as_double() > 0.999 * x.large : x.as_double() > 0;
  return x.has(trait::variance) && is_positive && error >= x.magnitude() / 2;
}

template <class Number>
Number root(const Number& x) {
  return {.value = sqrt(x.value),
          .error = std::sqrt(x.magnitude() + x.error),
          .traits = trait::deviation};
}

// For a deviation b. The kernel's quotient is at most `margin` (|a| + e) / b in magnitude.
template <class Number>
Number quotient(const Number& a, const Number& b) {
  return {a.value / b.value, (margin * (a.magnitude() + a.error) + a.magnitude()) / b.magnitude()};
}

}  // namespace opsweep::reference::variance
