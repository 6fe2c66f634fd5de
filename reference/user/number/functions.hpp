// The continuous functions of a TrackedValue. For f(x), the bound is e max|f'| over [x - e, x + e],
// plus CUDA's documented error for f. exp, log, rsqrt and pow use ErrorBounded's rules.
#pragma once

#include <opsweep/operator.h>

#include "reference/bound/fast_math.hpp"
#include "reference/user/number/tracked_value.hpp"

namespace opsweep::reference {

template <class Real>
class Functions : public TrackedArithmetic<Real> {
 public:
  using Number = TrackedValue<Real>;
  using TrackedArithmetic<Real>::TrackedArithmetic;
  using TrackedArithmetic<Real>::bounded;
  using TrackedArithmetic<Real>::finished;
  using TrackedArithmetic<Real>::arith;
  using TrackedArithmetic<Real>::from_bounded;
  using TrackedArithmetic<Real>::special;

  Number unary(OpsweepOperation function, const Number& argument) const {
    const Number x = finished(argument);
    if (x.is_unbounded()) return Number::unbounded();
    if (x.is_nan()) return x;
    if (function == opsweep_abs) return {x.value < 0 ? -x.value : x.value, x.error};
    if (function == opsweep_stored) return x.is_finite() ? from_bounded(bounded(x).stored()) : x;
    if (!x.is_finite()) return special(value_of(function, x.value), x, x);
    if (const auto edge = at_edge(function, x)) return *edge;
    if (function == opsweep_exp) {
      const Number power = from_bounded(exp(bounded(x)));
      // Past max / 4, so that the result is still "huge" after exp's own error.
      const bool overflows = x.as_double() - x.error > std::log(arith.working.max() / 4);
      return power.is_unbounded() && overflows ? Number::huge() : power;
    }
    if (function == opsweep_log) return from_bounded(log(bounded(x)));
    if (function == opsweep_rsqrt) return from_bounded(inverse_root(bounded(x)));
    const double carried = x.error == 0 ? 0 : x.error * slope(function, x.as_double(), x.error);
    // erfc is good to 4 ULP in float and 5 in double, and the rest to 2 ULP or better in both.
    const double roundings = ulps_to_roundings(function == opsweep_erfc ? 5 : 2);
    const ErrorBounded<Real> y{value_of(function, x.value), carried, &arith};
    return from_bounded(y.rounded(roundings).widened(fast_error(function, x, y)));
  }

  Number pow(const Number& base, const Number& exponent) const {
    const Number a = finished(base);
    const Number b = finished(exponent);
    if (a.is_unbounded() || b.is_unbounded()) return Number::unbounded();
    const auto special_value = [&] { return Number{power(a.value, b.value)}; };
    if (a.error + b.error == 0 && !(a.is_finite() && b.is_finite())) return special_value();
    // Even a NaN gives 1 as the power of 1, or to the power of 0.
    if (a.is_nan() ? b.magnitude() > b.error : b.is_nan() && std::abs(a.as_double() - 1) > a.error)
      return special_value();
    if (!a.is_finite() || !b.is_finite()) return Number::unbounded();
    if (a.value == 0)
      return a.error == 0 && b.as_double() > b.error ? Number{} : Number::unbounded();
    if (a.error >= a.magnitude() / 2 || (a.value < 0 && b.error != 0)) return Number::unbounded();
    const ErrorBounded<Real> result = power(bounded(a), bounded(b));
    return std::isnan(result.magnitude()) ? Number{result.value} : from_bounded(result);
  }

  Number min(const Number& left, const Number& right, bool drops_nan) const {
    const Number a = finished(left);
    const Number b = finished(right);
    if (a.is_unbounded() || b.is_unbounded()) return Number::unbounded();
    if (a.is_nan() || b.is_nan()) return a.is_nan() == drops_nan ? b : a;
    const Number& less = a.value < b.value ? a : b;
    const Number& more = a.value < b.value ? b : a;
    const double gap = a.value == b.value ? 0 : static_cast<double>(more.value - less.value);
    return {less.value, std::max(less.error, more.error - gap)};
  }

 private:
  // The other functions' bounds admit their fast forms in any case.
  double fast_error(OpsweepOperation function, const Number& x, const ErrorBounded<Real>& y) const {
    if (!arith.accuracy.fast_math) return 0;
    if (function == opsweep_sin || function == opsweep_cos)
      return fast_math::sine_error(x.magnitude() + x.error, 1);
    return function == opsweep_tanh ? fast_math::tanh_error(0, y.magnitude() + y.error) : 0;
  }

  static Real value_of(OpsweepOperation function, const Real& x) {
    switch (function) {
      case opsweep_sqrt: return sqrt(x);
      case opsweep_rsqrt: return 1 / sqrt(x);
      case opsweep_exp: return exp(x);
      case opsweep_expm1: return expm1(x);
      case opsweep_log: return log(x);
      case opsweep_log1p: return log1p(x);
      case opsweep_sin: return sin(x);
      case opsweep_cos: return cos(x);
      case opsweep_tanh: return tanh(x);
      case opsweep_erf: return erf(x);
      default: return erfc(x);
    }
  }

  // The result where the argument is not safely inside the function's domain.
  static std::optional<Number> at_edge(OpsweepOperation function, const Number& x) {
    const bool logarithm = function == opsweep_log || function == opsweep_log1p;
    if (!logarithm && function != opsweep_sqrt && function != opsweep_rsqrt) return {};
    const auto inside = static_cast<double>(function == opsweep_log1p ? x.value + 1 : x.value);
    if (inside > x.error) return {};
    if (inside < -x.error) return Number{not_a_number};
    if (x.error > 0 || function == opsweep_rsqrt) return Number::unbounded();
    return Number{logarithm ? -infinity : 0};
  }

  // A bound on |f(y) - f(x)| / error, for y within `error` of x.
  static double slope(OpsweepOperation function, double x, double error) {
    const double inner = std::max(std::abs(x) - error, 0.0);
    switch (function) {
      case opsweep_sqrt: return 1 / (std::sqrt(x) + std::sqrt(x - error));
      case opsweep_expm1: return std::exp(x + error);
      case opsweep_log1p: return 1 / (1 + x - error);
      case opsweep_sin: return std::min({std::abs(std::cos(x)) + error, 1.0, 2 / error});
      case opsweep_cos: return std::min({std::abs(std::sin(x)) + error, 1.0, 2 / error});
      case opsweep_tanh: return 1 / (std::cosh(inner) * std::cosh(inner));
      default: return 1.1283791670955126 * std::exp(-inner * inner);  // 2 / sqrt(pi)
    }
  }
};

}  // namespace opsweep::reference
