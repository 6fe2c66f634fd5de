// Running error analysis: a formula's exact value v, and a bound e on how far from it a kernel that
// follows the formula can be. arithmetic.hpp defines u and tiny.
#pragma once

#include "reference/bound/arithmetic.hpp"
#include "reference/bound/real.hpp"

namespace opsweep::reference {

// An infinite error means unbounded: a correct kernel may give anything, because an operand was
// infinite, an intermediate may overflow, or a divisor may be zero. It spreads to every result.
//
// The limits of "half" below are chosen margins: half of the largest number before an overflow, and
// an error of half the magnitude before a pole.
template <class Real>
struct ErrorBounded {
  Real value;
  double error;
  const Arithmetic* arith;

  double magnitude() const { return std::abs(static_cast<double>(value)); }
  bool is_unbounded() const { return error == infinity; }

  // After k more roundings: e + k u (|v| + e) + tiny.
  ErrorBounded rounded(double roundings = 1) const {
    const double most = magnitude() + error;
    if (is_unbounded() || most > arith->working.max() / 2) return {value, infinity, arith};
    return {value, error + roundings * arith->u * most + arith->tiny, arith};
  }

  ErrorBounded widened(double more) const {
    return {value, is_unbounded() ? error : error + more, arith};
  }

  // After a round trip through a tensor of the dtype: e + u_dtype (|v| + e) + its underflow. An
  // exact value has only the error of its own rounding.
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

  // With q = a / b, the operands' errors move it by (e_a + |q| e_b) / (|b| - e_b). Then 4 u: 2 ULP,
  // CUDA's figure for __fdividef, here counted from the exact quotient. That also covers a product
  // (1 u) with a reciprocal that is good to 1 ULP (3 u).
  friend ErrorBounded operator/(const ErrorBounded& a, const ErrorBounded& b) {
    const Real quotient = a.value / b.value;
    if (b.error >= b.magnitude() / 2) return {quotient, infinity, a.arith};
    const double carried =
        (a.error + std::abs(static_cast<double>(quotient)) * b.error) / (b.magnitude() - b.error);
    return result(quotient, carried, a, b).rounded(4);
  }

  // |a| e_b + |b| e_a + e_a e_b
  friend ErrorBounded unrounded_product(const ErrorBounded& a, const ErrorBounded& b) {
    return result(a.value * b.value,
                  a.magnitude() * b.error + b.magnitude() * a.error + a.error * b.error, a, b);
  }

  // __expf is good to 2 + floor(1.173 |x|) ULP, which is at most (5 + 2.35 |x|) u. The 2.35 is
  // rounded up to 3, and joins the argument's error: exp(x) expm1(e + 3 u |x|), and then 5 u. Below
  // -1000 the result is 0 in every format.
  friend ErrorBounded exp(const ErrorBounded& x) {
    if (x.is_unbounded()) return x;
    if (static_cast<double>(x.value) + x.error < -1e3) return {0, x.arith->tiny, x.arith};
    return scaled(exp(x.value), std::expm1(x.error + 3 * x.arith->u * x.magnitude()), x).rounded(5);
  }

  // The argument's error moves it by -log(1 - e / x). __logf is good to 2^-21.41, or about 6 u,
  // from 0.5 to 2, and to 3 ULP, or 7 u of the result, elsewhere. Both are added everywhere.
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

  // The argument's error is a relative one of 1 / sqrt(1 - e / x) - 1. rsqrtf is good to 2 ULP, or
  // 5 u, which also covers a square root and a division.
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
