// What the approximate instructions behind --use_fast_math may cost in float, from the limits that
// the PTX manual gives for each. u is 2^-24. Each function gives a bound on the absolute error,
// which is infinite where the manual promises nothing.
#pragma once

#include <cmath>
#include <numbers>

#include "reference/bound/arithmetic.hpp"

namespace opsweep::reference::fast_math {

constexpr double u = 0x1p-24;

// exp(x) is ex2.approx(x log2(e)). The constant and the product each round, which moves the
// argument by 2 u of itself and the result by 2 u |x| of itself. ex2.approx is good to 2 ULP, or
// 5 u. Past |x| = 1000 the result has overflowed or underflowed either way.
inline double exp_relative(double x) {
  return std::expm1(2 * u * std::min(std::abs(x), 1e3) + ulps_to_roundings(2) * u);
}
inline double exp_error(double x, double y) { return exp_relative(x) * std::abs(y); }

// lg2.approx is good to 2^-22: absolutely from 0.5 to 2, where its result is at most 1 in
// magnitude, and relatively elsewhere.
inline double log2_error(double log2) { return 0x1p-22 * std::max(std::abs(log2), 1.0); }

// log(x) is lg2.approx(x) ln(2), whose constant and product each round.
inline double log_error(double /*x*/, double y) {
  const double carried = log2_error(y / std::numbers::ln2) * std::numbers::ln2;
  return carried + 2 * u * (std::abs(y) + carried);
}

// a^b is ex2.approx(b lg2.approx(a)). The argument has the logarithm's error times |b|, and one
// rounding. An error of d in it is one of 2^d - 1 relative to the result.
inline double pow_error(double a, double b, double y) {
  const double log2 = std::abs(std::log2(a));
  const double argument = std::abs(b) * (log2_error(log2) + u * (log2 + log2_error(log2)));
  return std::expm1(argument * std::numbers::ln2 + ulps_to_roundings(2) * u) * std::abs(y);
}

// sqrt.approx and rsqrt.approx are good to 2^-23 and 2^-22.9 of the result.
inline double sqrt_error(double /*x*/, double y) { return 0x1p-23 * y; }
inline double rsqrt_error(double /*x*/, double y) { return std::exp2(-22.9) * y; }

// sin.approx and cos.approx are good to 2^-20.5 up to 2 pi, and to 2^-14.7 up to 100 pi.
inline double sine_error(double x, double /*y*/) {
  const double half_turns = std::abs(x) / std::numbers::pi;
  return half_turns <= 2 ? std::exp2(-20.5) : half_turns <= 100 ? std::exp2(-14.7) : infinity;
}

// tanh.approx is good to 2^-11 of the result.
inline double tanh_error(double /*x*/, double y) { return 0x1p-11 * std::abs(y); }

// div.approx is good to 2 ULP for divisors up to this, and gives 0 past it.
constexpr double division_ulps = 2;
constexpr double largest_divisor = 0x1p126;

}  // namespace opsweep::reference::fast_math
