// A number that carries its own error analysis: the exact value of a formula, and how far a kernel
// that follows the formula in floating point may be from it.
#pragma once

#include "reference/bound/arithmetic.hpp"
#include "reference/bound/real.hpp"

namespace opsweep::reference {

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
    if (!arith->rounds_on_store()) return *this;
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

  // a^b, for a that is not 0. powf is good to 4 ULP, or 9 u. A kernel may also take exp(b log a)
  // with the fast functions. With L = |log a|, the logarithm is off by (6 + 7 L) u and the
  // exponential's argument by 3 u L for each unit of b, as above. The product's own rounding has no
  // term, and must fit in the slack of those. An error in the argument is a relative error in the
  // result:
  //   expm1((|b| + e_b) ((6 + 10 L) u - log(1 - e_a / |a|)) + e_b L).
  friend ErrorBounded power(const ErrorBounded& a, const ErrorBounded& b) {
    const Real exact = power(a.value, b.value);
    if (a.error >= a.magnitude() / 2) return {exact, infinity, a.arith};
    const double logarithm = std::abs(std::log(a.magnitude()));
    const double shift = a.arith->u * (6 + 10 * logarithm) - std::log1p(-a.error / a.magnitude());
    const double argument = (b.magnitude() + b.error) * shift + b.error * logarithm;
    return scaled(exact, std::expm1(argument), a).rounded(9);
  }
  friend ErrorBounded inverse_power(const ErrorBounded& x, double exponent) {
    return power(x, x.exactly(-exponent));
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
