// The continuous functions of a TrackedValue. For f(x), the bound is e max|f'| over [x - e, x + e],
// plus CUDA's documented error for f. exp, log, rsqrt and pow use ErrorBounded's rules.
#pragma once

#include <opsweep/operator.h>

#include "reference/user/number/products.hpp"

namespace opsweep::reference {

template <class Real>
class Functions : public Products<Real> {
 public:
  using Number = TrackedValue<Real>;
  using Products<Real>::Products;
  using Products<Real>::bounded;
  using Products<Real>::finished;
  using Products<Real>::arith;
  using Products<Real>::from_bounded;
  using Products<Real>::special;

  Number unary(OpsweepOperation function, const Number& argument) const {
    const Number x = finished(argument);
    if (x.is_unbounded()) return Number::unbounded();
    if (x.is_nan()) return x;
    if (function == opsweep_abs) return {x.value < 0 ? -x.value : x.value, x.error};
    if (!x.is_finite()) return special(value_of(function, x.value), x, x);
    if (variance::is_swamped(argument, x.error)) {
      if (function == opsweep_sqrt) return variance::root(x);
      if (function == opsweep_rsqrt) return this->divide({1}, variance::root(x));
    }
    if (const auto edge = at_edge(function, x)) return *edge;
    // A softmax of zeros is an exact probe: each weight is exp(0 - 0), which is 1 by any formula.
    if (function == opsweep_exp && argument.is_sum() && argument.count == 0)
      return {.value = 1, .traits = trait::exponential};
    Number y = inside_domain(function, x);
    if (y.is_unbounded() || function == opsweep_sqrt || function == opsweep_rsqrt) return y;
    y.traits = trait::library;
    if (function == opsweep_exp) y.traits |= trait::exponential;
    if (function == opsweep_log && argument.has(trait::exponential)) y.traits |= trait::log_sum_exp;
    return y;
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
    if (b.value == 2 && b.error == 0) return squared(base);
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
  // A product stays bounded where the base may be 0, as the rule for powers does not. A kernel may
  // still call pow, which that rule allows (21 + 20 |log a|) u.
  Number squared(const Number& base) const {
    Number y = this->multiply(base, base);
    if (y.is_finite() && y.magnitude() > 0)
      y.error +=
          (21 + 10 * std::abs(std::log(y.magnitude()))) * arith.u * (y.magnitude() + y.error);
    return y;
  }

  Number inside_domain(OpsweepOperation function, const Number& x) const {
    if (function == opsweep_exp) {
      const Number power = from_bounded(exp(bounded(x)));
      // Past max / 4, so that the result is still "huge" after exp's own error.
      const bool overflows =
          power.is_unbounded() && x.as_double() - x.error > std::log(arith.working.max() / 4);
      return overflows ? Number::huge() : power;
    }
    if (function == opsweep_log) return from_bounded(log(bounded(x)));
    if (function == opsweep_rsqrt) return from_bounded(inverse_root(bounded(x)));
    ErrorBounded<Real> y{value_of(function, x.value), 0, &arith};
    if (const auto gap = saturation_gap(function, x.magnitude() - x.error)) {
      // Their error is then the gap, and no longer relative. The factor of 2 is a chosen margin.
      y.error = 2 * *gap + arith.tiny;
    } else {
      if (x.error != 0) y.error = x.error * slope(function, x.as_double(), x.error);
      // erfc is good to 4 ULP in float and 5 in double, and the rest to 2 ULP or better in both.
      y = y.rounded(ulps_to_roundings(function == opsweep_erfc ? 5 : 2));
    }
    return from_bounded(y.widened(fast_error(function, x, y)));
  }

  // How far erf or tanh is from 1, where that is so far below 2^-53 that every library gives 1.
  static std::optional<double> saturation_gap(OpsweepOperation function, double x) {
    if (function == opsweep_erf && x > 6.5) return x < 27 ? std::erfc(x) : 0;
    if (function == opsweep_tanh && x > 20) return x < 360 ? 2 * std::exp(-2 * x) : 0;
    return std::nullopt;
  }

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
