// From an exact value and its error bound to the Expected that the judge compares with.
#pragma once

#include "reference/bound/error_bounded.hpp"
#include "reference/rule.hpp"

namespace opsweep::reference {

// Sets the correctly rounded result, and the remainder of that rounding in ULP.
template <class Real>
void round_exactly(const Real& exact, const Format& format, Expected& expected) {
  const auto nearest = static_cast<double>(exact);
  expected.bits = format.from_double(nearest);
  double base = format.to_double(expected.bits);
  if (std::isnan(nearest) || Real(base) == exact) return;

  if constexpr (!std::is_same_v<Real, double>) {
    // Rounding to double and then to the format can turn a near tie into a tie. Rounding to odd
    // first cannot. A result that underflowed in double is near no tie, and is left alone.
    if (format.precision < std::numeric_limits<double>::digits && std::isnormal(nearest) &&
        !(Real(nearest) == exact) && std::bit_cast<Bits>(nearest) % 2 == 0) {
      const double side = approx(exact - Real(nearest)) > 0 ? infinity : -infinity;
      expected.bits = format.from_double(std::nextafter(nearest, side));
      base = format.to_double(expected.bits);
    }
  }
  if (std::isinf(base)) {
    expected.overflows = true;
    base = std::copysign(format.max(), base);
  }
  expected.excess = static_cast<double>(approx(exact - Real(base)) / format.ulp(base));
}

template <class Real>
Expected expect_one(const Term<Real>& term, const Format& format) {
  Expected expected;
  expected.judged = term.judged && term.atol != infinity;
  if (!expected.judged) return expected;
  round_exactly(term.value, format, expected);
  expected.ulps = term.ulps;
  expected.atol = term.atol;
  expected.also = term.also;
  expected.any_zero_sign = term.any_zero_sign;
  if (term.neighbour) {
    expected.steps = 1;
    expected.step_low = expected.step_high = format.round(static_cast<double>(*term.neighbour));
  }
  return expected;
}

// A kernel's value, within e of the exact one, is then rounded to the output's format. That adds up
// to u_out (|exact| + e). The judge allows half an ULP for the first part. This factor on e allows
// for the second, with a margin of 2.
inline double last_rounding_factor(const Format& output) { return 1 + 2 * output.roundoff(); }

inline double atol_of(double error, const Format& output) {
  return std::isnan(error) ? 0 : error * last_rounding_factor(output);
}

template <class Real>
Expected expect_bounded(const ErrorBounded<Real>& x, const Format& output) {
  Expected expected;
  expected.judged = !x.is_unbounded();
  round_exactly(x.value, output, expected);
  expected.ulps = x.arith->accuracy.ulps.value_or(0);
  expected.atol = atol_of(x.error, output);
  expected.any_zero_sign = true;
  expected.may_flush = x.arith->accuracy.flushes_subnormals;
  return expected;
}

}  // namespace opsweep::reference
