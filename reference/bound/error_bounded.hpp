// A number that carries its own error analysis: the exact value of a formula, and how far a kernel
// that follows the formula in floating point may be from it.
#pragma once

#include "core/accuracy.hpp"
#include "reference/bound/real.hpp"

namespace opsweep::reference {

// The type that a sum is added up in.
inline const Format& accumulator(const Format& format, const Accuracy& accuracy) {
  return format_of(
      accuracy.accumulator.value_or(format.dtype == DType::f64 ? DType::f64 : DType::f32));
}

// How a kernel computes: in float for the 16-bit dtypes, unless it declares a narrower accumulator.
struct Arithmetic {
  Arithmetic(const Format& stored, const Accuracy& declared)
      : dtype(stored),
        accuracy(declared),
        sums(accumulator(stored, declared)),
        working(sums.precision < accumulator(stored, {}).precision ? sums
                                                                   : accumulator(stored, {})),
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
  const Format& sums;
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
struct Bounded {
  Real value;
  double error;
  const Arithmetic* in;

  double size() const { return std::abs(static_cast<double>(value)); }
  bool is_lost() const { return error == infinity; }

  // With so many more roundings.
  Bounded rounded(double roundings = 1) const {
    const double most = size() + error;
    if (is_lost() || most > in->working.max() / 2) return {value, infinity, in};
    return {value, error + roundings * in->u * most + in->tiny, in};
  }

  Bounded widened(double more) const { return {value, is_lost() ? error : error + more, in}; }

  // Where libraries keep an intermediate in a tensor of the dtype.
  Bounded stored() const {
    const Format& format = in->dtype;
    if (format.precision >= in->working.precision) return *this;
    if (size() + error > format.max()) return {value, infinity, in};
    const auto near = static_cast<double>(value);
    if (error == 0 && !format.is_subnormal(near))
      return widened(std::abs(format.round(near) - near));
    return widened(format.roundoff() * (size() + error) + in->underflow_of(format));
  }

  Bounded exactly(double constant) const { return {constant, 0, in}; }

  Bounded operator-() const { return {-value, error, in}; }

  friend Bounded operator+(const Bounded& a, const Bounded& b) {
    return result(a.value + b.value, a.error + b.error, a, b).rounded();
  }
  friend Bounded operator-(const Bounded& a, const Bounded& b) { return a + -b; }
  friend Bounded operator*(const Bounded& a, const Bounded& b) {
    return unrounded_product(a, b).rounded();
  }

  // Good to 2 ULP, which admits a product with the reciprocal and CUDA's fast division.
  friend Bounded operator/(const Bounded& a, const Bounded& b) {
    const Real quotient = a.value / b.value;
    if (b.error >= b.size() / 2) return {quotient, infinity, a.in};
    const double carried =
        (a.error + std::abs(static_cast<double>(quotient)) * b.error) / (b.size() - b.error);
    return result(quotient, carried, a, b).rounded(4);
  }

  friend Bounded unrounded_product(const Bounded& a, const Bounded& b) {
    return result(a.value * b.value, a.size() * b.error + b.size() * a.error + a.error * b.error, a,
                  b);
  }

  // Good to 2 ULP. The fast exponential rounds x * log2(e), which costs up to 3 u |x| more.
  friend Bounded exp(const Bounded& x) {
    if (x.is_lost()) return x;
    if (static_cast<double>(x.value) + x.error < -1e3) return {0, x.in->tiny, x.in};
    return scaled(exp(x.value), std::expm1(x.error + 3 * x.in->u * x.size()), x).rounded(5);
  }

  // Good to 3 ULP or, near 1, to 6 u, as the fast logarithm is.
  friend Bounded log(const Bounded& x) {
    if (x.is_lost() || x.error >= x.size() / 2) return {x.value, infinity, x.in};
    return Bounded{log(x.value), 6 * x.in->u - std::log1p(-x.error / x.size()), x.in}.rounded(7);
  }

  // x^-exponent for a positive x: good to 4 ULP, or taken as exp(-exponent * log(x)).
  friend Bounded inverse_power(const Bounded& x, double exponent) {
    if (x.error >= x.size() / 2) return {x.value, infinity, x.in};
    const double shift =
        x.in->u * (6 + 10 * std::abs(std::log(x.size()))) - std::log1p(-x.error / x.size());
    return scaled(power(x.value, Real(-exponent)), std::expm1(exponent * shift), x).rounded(9);
  }

  // Good to 2 ULP, which admits a square root and a division.
  friend Bounded inverse_root(const Bounded& x) {
    if (x.error >= x.size() / 2) return {1 / sqrt(x.value), infinity, x.in};
    return scaled(1 / sqrt(x.value), 1 / std::sqrt(1 - x.error / x.size()) - 1, x).rounded(5);
  }

 private:
  static Bounded result(const Real& value, double error, const Bounded& a, const Bounded& b) {
    return {value, a.is_lost() || b.is_lost() ? infinity : error, a.in};
  }
  static Bounded scaled(const Real& value, double relative, const Bounded& x) {
    return result(value, relative * std::abs(static_cast<double>(value)), x, x);
  }
};

}  // namespace opsweep::reference
