// The continuous functions of a Figure. Each adds the error that CUDA documents for it, n ULP or
// (2n + 1) u, to that of its argument times the steepest slope within the argument's bound.
#pragma once

#include <opsweep/operator.h>

#include "reference/user/number/tracked_value.hpp"

namespace opsweep::reference {

template <class Real>
class Functions : public Figures<Real> {
 public:
  using Number = Figure<Real>;
  using Figures<Real>::Figures;
  using Figures<Real>::bounded;
  using Figures<Real>::closed;
  using Figures<Real>::in;
  using Figures<Real>::plain;
  using Figures<Real>::special;

  Number unary(OpsweepOperation function, const Number& argument) const {
    const Number x = closed(argument);
    if (x.is_lost()) return Number::lost();
    if (x.is_nan()) return x;
    if (function == opsweep_abs) return {x.value < 0 ? -x.value : x.value, x.error};
    if (function == opsweep_stored) return x.is_finite() ? plain(bounded(x).stored()) : x;
    if (!x.is_finite()) return special(value_of(function, x.value), x, x);
    if (const auto edge = at_edge(function, x)) return *edge;
    if (function == opsweep_exp) {
      const Number power = plain(exp(bounded(x)));
      const bool overflows = x.near() - x.error > std::log(in.working.max() / 4);
      return power.is_lost() && overflows ? Number::huge() : power;
    }
    if (function == opsweep_log) return plain(log(bounded(x)));
    if (function == opsweep_rsqrt) return plain(inverse_root(bounded(x)));
    const double carried = x.error == 0 ? 0 : x.error * slope(function, x.near(), x.error);
    const double roundings = function == opsweep_erfc ? 11 : 5;
    return plain(Bounded<Real>{value_of(function, x.value), carried, &in}.rounded(roundings));
  }

  // Good to 4 ULP, or taken as exp(b * log(a)) with the fast forms of both.
  Number pow(const Number& base, const Number& exponent) const {
    const Number a = closed(base);
    const Number b = closed(exponent);
    if (a.is_lost() || b.is_lost()) return Number::lost();
    const Real value = power(a.value, b.value);
    if (a.error + b.error == 0 && !(a.is_finite() && b.is_finite())) return {value};
    // Even a NaN gives 1 as the power of 1, or to the power of 0.
    if (a.is_nan() ? b.size() > b.error : b.is_nan() && std::abs(a.near() - 1) > a.error)
      return {value};
    if (!a.is_finite() || !b.is_finite()) return Number::lost();
    if (a.value == 0) return a.error == 0 && b.near() > b.error ? Number{} : Number::lost();
    if (a.error >= a.size() / 2 || (a.value < 0 && b.error != 0)) return Number::lost();
    if (std::isnan(static_cast<double>(value))) return {value};
    const double logarithm = std::abs(std::log(a.size()));
    const double shift = in.u * (6 + 10 * logarithm) - std::log1p(-a.error / a.size());
    const double relative = std::expm1((b.size() + b.error) * shift + b.error * logarithm);
    const double size = std::abs(static_cast<double>(value));
    return plain(Bounded<Real>{value, relative * size, &in}.rounded(9));
  }

  Number min(const Number& left, const Number& right, bool drops_nan) const {
    const Number a = closed(left);
    const Number b = closed(right);
    if (a.is_lost() || b.is_lost()) return Number::lost();
    if (a.is_nan() || b.is_nan()) return a.is_nan() == drops_nan ? b : a;
    const Number& less = a.value < b.value ? a : b;
    const Number& more = a.value < b.value ? b : a;
    const double gap = a.value == b.value ? 0 : static_cast<double>(more.value - less.value);
    return {less.value, std::max(less.error, more.error - gap)};
  }

 private:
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
    if (x.error > 0 || function == opsweep_rsqrt) return Number::lost();
    return Number{logarithm ? -infinity : 0};
  }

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
