// A number that carries its own error analysis: the exact value of a formula, and how far a kernel
// that follows the formula in floating point may be from it.
#pragma once

#include "core/accuracy.hpp"
#include "reference/bound/real.hpp"

namespace opsweep::reference {

// The type that a sum is added up in.
inline const Format& accumulator_format(const Format& format, const Accuracy& accuracy) {
  return format_of(
      accuracy.accumulator.value_or(format.dtype == DType::f64 ? DType::f64 : DType::f32));
}

// How a kernel computes: in float for the 16-bit dtypes, unless it declares a narrower accumulator.
struct Arithmetic {
  Arithmetic(const Format& stored, const Accuracy& declared)
      : dtype(stored),
        accuracy(declared),
        accumulator(accumulator_format(stored, declared)),
        working(accumulator.precision < accumulator_format(stored, {}).precision
                    ? accumulator
                    : accumulator_format(stored, {})),
        u(working.roundoff()),
        tiny(underflow_of(working)) {}

  // What underflow may cost one operation. Float atomics and fast exponentials flush to zero.
  double underflow_of(const Format& format) const {
    return format.dtype == DType::f16 && !accuracy.flushes_subnormals ? format.ulp(0)
                                                                      : format.min_normal();
  }

  // The longest chain of additions in a sum of this many terms.
  double depth(std::int64_t terms) const {
    if (!accuracy.depth) return static_cast<double>(terms);
    if (terms != last_depth_.first) last_depth_ = {terms, accuracy.depth(terms)};
    return static_cast<double>(last_depth_.second);
  }

  const Format& dtype;
  const Accuracy& accuracy;
  const Format& accumulator;
  const Format& working;
  double u;
  double tiny;

 private:
  // Every row asks the same, and the kernel's answers are behind a lock.
  mutable std::pair<std::int64_t, std::int64_t> last_depth_{-1, 0};
};

// An infinite error means that a correct kernel may give anything: an operand was infinite, an
// intermediate may overflow, or a divisor may be zero. It passes on to every result.
template <class Real>
struct ErrorBounded {
  Real value;
  double error;
  const Arithmetic* arith;

  double magnitude() const { return std::abs(static_cast<double>(value)); }
  bool is_unbounded() const { return error == infinity; }

  // With so many more roundings.
  ErrorBounded rounded(double roundings = 1) const {
    const double most = magnitude() + error;
    if (is_unbounded() || most > arith->working.max() / 2) return {value, infinity, arith};
    return {value, error + roundings * arith->u * most + arith->tiny, arith};
  }

  ErrorBounded widened(double more) const {
    return {value, is_unbounded() ? error : error + more, arith};
  }

  // Where libraries keep an intermediate in a tensor of the dtype.
  ErrorBounded stored() const {
    const Format& format = arith->dtype;
    if (format.precision >= arith->working.precision) return *this;
    if (magnitude() + error > format.max()) return {value, infinity, arith};
    const auto near = static_cast<double>(value);
    if (error == 0 && !format.is_subnormal(near))
      return widened(std::abs(format.round(near) - near));
    return widened(format.roundoff() * (magnitude() + error) + arith->underflow_of(format));
  }

  ErrorBounded exactly(double constant) const { return {constant, 0, arith}; }

  ErrorBounded operator-() const { return {-value, error, arith}; }

  friend ErrorBounded operator+(const ErrorBounded& a, const ErrorBounded& b) {
    return result(a.value + b.value, a.error + b.error, a, b).rounded();
  }
  friend ErrorBounded operator-(const ErrorBounded& a, const ErrorBounded& b) { return a + -b; }
  friend ErrorBounded operator*(const ErrorBounded& a, const ErrorBounded& b) {
    return unrounded_product(a, b).rounded();
  }

  // Good to 2 ULP, which admits a product with the reciprocal and CUDA's fast division.
  friend ErrorBounded operator/(const ErrorBounded& a, const ErrorBounded& b) {
    const Real quotient = a.value / b.value;
    if (b.error >= b.magnitude() / 2) return {quotient, infinity, a.arith};
    const double carried =
        (a.error + std::abs(static_cast<double>(quotient)) * b.error) / (b.magnitude() - b.error);
    return result(quotient, carried, a, b).rounded(4);
  }

  friend ErrorBounded unrounded_product(const ErrorBounded& a, const ErrorBounded& b) {
    return result(a.value * b.value,
                  a.magnitude() * b.error + b.magnitude() * a.error + a.error * b.error, a, b);
  }

  // Good to 2 ULP. The fast exponential rounds x * log2(e), which costs up to 3 u |x| more.
  friend ErrorBounded exp(const ErrorBounded& x) {
    if (x.is_unbounded()) return x;
    if (static_cast<double>(x.value) + x.error < -1e3) return {0, x.arith->tiny, x.arith};
    return scaled(exp(x.value), std::expm1(x.error + 3 * x.arith->u * x.magnitude()), x).rounded(5);
  }

  // Good to 3 ULP or, near 1, to 6 u, as the fast logarithm is.
  friend ErrorBounded log(const ErrorBounded& x) {
    if (x.is_unbounded() || x.error >= x.magnitude() / 2) return {x.value, infinity, x.arith};
    return ErrorBounded{log(x.value), 6 * x.arith->u - std::log1p(-x.error / x.magnitude()),
                        x.arith}
        .rounded(7);
  }

  // x^-exponent for a positive x: good to 4 ULP, or taken as exp(-exponent * log(x)).
  friend ErrorBounded inverse_power(const ErrorBounded& x, double exponent) {
    if (x.error >= x.magnitude() / 2) return {x.value, infinity, x.arith};
    const double shift = x.arith->u * (6 + 10 * std::abs(std::log(x.magnitude()))) -
                         std::log1p(-x.error / x.magnitude());
    return scaled(power(x.value, Real(-exponent)), std::expm1(exponent * shift), x).rounded(9);
  }

  // Good to 2 ULP, which admits a square root and a division.
  friend ErrorBounded inverse_root(const ErrorBounded& x) {
    if (x.error >= x.magnitude() / 2) return {1 / sqrt(x.value), infinity, x.arith};
    return scaled(1 / sqrt(x.value), 1 / std::sqrt(1 - x.error / x.magnitude()) - 1, x).rounded(5);
  }

 private:
  static ErrorBounded result(const Real& value, double error, const ErrorBounded& a,
                             const ErrorBounded& b) {
    return {value, a.is_unbounded() || b.is_unbounded() ? infinity : error, a.arith};
  }
  static ErrorBounded scaled(const Real& value, double relative, const ErrorBounded& x) {
    return result(value, relative * std::abs(static_cast<double>(value)), x, x);
  }
};

}  // namespace opsweep::reference
