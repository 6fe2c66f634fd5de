// ErrorBounded, extended for formulas that a user wrote. It tracks what the built-in operators'
// analyses handle by hand: special values, exact results, and that a kernel may reorder the terms
// of a sum or the factors of a product.
#pragma once

#include "reference/bound/fast_math.hpp"
#include "reference/bound/sum_bound.hpp"

namespace opsweep::reference {

template <class Real>
struct TrackedValue {
  enum class Chain : std::uint8_t { none, sum, product };

  Real value = 0;
  double error = 0;  // in an unfinished sum, only E, the errors of its terms

  // In a sum: S, the sum of its terms' magnitudes, and a power of two that divides them all. In a
  // product: the largest and the least magnitude that a product of some of its factors can have.
  double large = 0;
  double small = 0;
  std::int64_t operands = 0;  // terms or factors
  std::int32_t count = 0;  // terms that are not zero, or multiplications that happened to be exact
  Chain chain = Chain::none;
  bool unrounded = false;  // of an operand, or a sum of two: `value` has not been rounded

  double as_double() const { return static_cast<double>(value); }
  double magnitude() const { return std::abs(as_double()); }
  bool is_unbounded() const { return error == infinity; }
  bool is_nan() const { return !is_unbounded() && std::isnan(as_double()); }
  bool is_finite() const { return !is_unbounded() && std::isfinite(as_double()); }

  // An input element that nothing was done to. An integer past 2^24 has the error of its conversion
  // to float, which does not apply if it is only copied to an output.
  bool is_operand() const { return unrounded && chain == Chain::none; }

  // A correct kernel may give anything.
  static TrackedValue unbounded() { return {.error = infinity}; }

  // Unbounded, but known to be at least 1/8 of the largest number. A kernel may have +inf.
  static TrackedValue huge() { return {infinity, infinity}; }
  bool is_huge() const { return is_unbounded() && value > 0; }
};

template <class Real>
class TrackedArithmetic {
 public:
  using Number = TrackedValue<Real>;
  using Chain = typename Number::Chain;

  explicit TrackedArithmetic(const Arithmetic& arithmetic) : arith(arithmetic) {}

  const Arithmetic& arith;

  Number operand(double x, const Format& format) const {
    if (!format.is_float()) return rounded_to_working(x);
    const bool may_flush = arith.accuracy.flushes_subnormals && format.is_subnormal(x);
    return std::isfinite(x) && may_flush ? Number{x, std::abs(x)} : rounded_to_working(x);
  }

  // A constant that a float cannot hold, such as 0.1, is taken to be rounded in double too.
  Number constant(double x) const {
    Number number = rounded_to_working(x);
    if (std::isfinite(x) && x != std::trunc(x) && format_of(DType::f32).round(x) != x)
      number.error = std::max(number.error, arith.u * std::abs(x));
    return number;
  }

  // Ends a sum: the error of its additions joins that of its terms. With `probe`, a sum that is
  // exact in every order gets none. Only comparisons and results ask for that, since a sum that
  // goes on into a mean may be computed by Welford's recurrence, which rounds even on integers.
  Number finished(const Number& x, bool probe = false) const {
    if (x.chain != Chain::sum) return x;
    if (x.count <= 2) {
      const bool exact = x.count < 2 || (x.error == 0 && x.unrounded && fits(x.value));
      return exact ? Number{x.value, x.error} : from_bounded(bounded(x).rounded());
    }
    const SumRule rule = rule_for(x);
    const bool rounds_to_working =
        x.operands > few_terms && arith.accumulator.precision > arith.working.precision;
    if (probe && x.error == 0 && rule.is_exact(x.large, x.small) &&
        (!rounds_to_working || fits(x.value)))
      return {x.value};
    const ErrorBounded<Real> sum{x.value, rule.bound(x.large, x.error, x.count), &arith};
    return from_bounded(rounds_to_working ? sum.rounded() : sum);
  }

  Number add(const Number& a, const Number& b) const {
    if (a.is_huge() || b.is_huge()) {
      const Number other = finished(a.is_huge() ? b : a);
      const bool positive = other.is_huge() || other.as_double() >= other.error;
      return positive ? Number::huge() : Number::unbounded();
    }
    if (a.is_unbounded() || b.is_unbounded()) return Number::unbounded();
    if (!a.is_finite() || !b.is_finite()) return special_sum(a, b);
    const Number x = as_sum(a);
    const Number y = as_sum(b);
    Number sum{
        x.value + y.value,       x.error + y.error, x.large + y.large, std::min(x.small, y.small),
        x.operands + y.operands, x.count + y.count, Chain::sum};
    sum.unrounded = sum.count <= 2 && x.unrounded && y.unrounded &&
                    sum.value - x.value == y.value && sum.value - y.value == x.value;
    return sum;
  }

  Number multiply(const Number& left, const Number& right) const {
    const Number a = narrowed(finished(left));
    const Number b = narrowed(finished(right));
    if (!a.is_finite() || !b.is_finite()) return special_product(a.value * b.value, a, b);
    const ErrorBounded<Real> product = unrounded_product(bounded(a), bounded(b));
    const Number x = as_product(a);
    const Number y = as_product(b);
    // In another order, the multiplications that were exact here may round.
    const std::int32_t exact_products = x.count + y.count;
    const bool exact = a.error == 0 && b.error == 0 && fits(product.value);
    Number result =
        exact ? Number{product.value} : from_bounded(product.rounded(1 + exact_products));
    result.count = exact ? std::min(exact_products + 1, 1 << 20) : 0;
    return in_any_order(result, x.large * y.large, x.small * y.small, x.operands + y.operands);
  }

  Number divide(const Number& left, const Number& right) const {
    const Number a = finished(left);
    const Number b = finished(right);
    // The quotient is at most 8 |a| / max, and the 16 doubles that as a margin. This keeps
    // 1 / (1 + exp(-x)) judged where the exponential overflows.
    if (b.is_huge() && a.is_finite() && as_product(a).large < arith.working.max() / 2)
      return {0, 16 * ((a.magnitude() + a.error) / arith.working.max()) + arith.tiny};
    if (a.is_unbounded() || b.is_unbounded()) return Number::unbounded();
    if (a.is_nan() || b.is_nan()) return {not_a_number};
    // The sign of a zero is not tracked, so the sign of x / 0 is unknown.
    if (b.value == 0)
      return a.value == 0 && a.error + b.error == 0 ? Number{not_a_number} : Number::unbounded();
    if (!a.is_finite() || !b.is_finite()) return special_product(a.value / b.value, a, b);
    if (arith.accuracy.fast_math && b.magnitude() + b.error > fast_math::largest_divisor)
      return Number::unbounded();
    // A power of two has an exact reciprocal, so every way of dividing is this product.
    if (b.error == 0 && b.chain == Chain::none && lowest_set_bit(b.magnitude()) == b.magnitude() &&
        fits(1 / b.value) && b.magnitude() < arith.working.max() / 4) {
      return multiply(a, {1 / b.value});
    }
    const Number x = as_product(a);
    const Number y = as_product(b);
    const Number result = from_bounded((bounded(a) / bounded(b)).rounded(x.count + y.count));
    // The reciprocal counts as one more factor.
    return in_any_order(result, x.large / y.small, x.small / y.large, x.operands + y.operands + 1);
  }

  static Number negate(Number x) {
    if (x.is_unbounded()) return Number::unbounded();
    x.value = -x.value;
    return x;
  }

  ErrorBounded<Real> bounded(const Number& x) const { return {x.value, x.error, &arith}; }
  static Number from_bounded(const ErrorBounded<Real>& x) {
    return x.error < infinity ? Number{x.value, x.error} : Number::unbounded();
  }

  // The IEEE result where an operand is not finite. A NaN that the formula makes from infinities
  // depends on how it is written, so it is not demanded of a kernel.
  static Number special(const Real& value, const Number& a, const Number& b) {
    const bool made_nan = std::isnan(static_cast<double>(value)) && !a.is_nan() && !b.is_nan();
    return a.is_unbounded() || b.is_unbounded() || made_nan ? Number::unbounded() : Number{value};
  }

 private:
  // A chosen limit. So short a sum is part of a formula and no reduction, so a declared accumulator
  // or depth is not meant for it.
  static constexpr std::int64_t few_terms = 8;

  // A declared depth is that of the reduction alone. The 3 is a chosen margin for terms that the
  // formula adds around it, such as a bias and a residual. A multiplier implies tensor cores.
  SumRule rule_for(const Number& sum) const {
    const Addition addition = arith.accuracy.multiplier ? Addition::truncated : Addition::rounded;
    if (sum.operands <= few_terms) return {arith, arith.working, arith.working, infinity, addition};
    return {arith, arith.working, arith.accumulator, arith.depth(sum.operands) + 3, addition};
  }

  Number rounded_to_working(double x) const {
    if (!std::isfinite(x)) return {x};
    const double error = std::abs(arith.working.round(x) - x);
    return error < infinity ? Number{.value = x, .error = error, .unrounded = true}
                            : Number::unbounded();
  }

  bool fits(const Real& value) const {
    const auto near = static_cast<double>(value);
    return Real(arith.working.round(near)) == value && !arith.working.is_subnormal(near);
  }

  // A factor that is rounded or truncated to the declared multiplier: 1 ULP, unless it fits.
  Number narrowed(Number x) const {
    if (!arith.accuracy.multiplier || !x.is_finite()) return x;
    const Format& range = format_of(arith.accuracy.multiplier->range);
    const double relative = two_to(1 - arith.accuracy.multiplier->precision);
    if (x.magnitude() + x.error > range.max()) return Number::unbounded();
    const bool kept = x.error == 0 && !range.is_subnormal(x.as_double()) &&
                      x.magnitude() * relative < 2 * lowest_set_bit(x.magnitude());
    if (!kept) x.error += relative * (x.magnitude() + x.error) + arith.underflow_of(range);
    return x;
  }

  // A sum with an infinite term, as under a mask, is that infinity. That holds for up to 4 terms of
  // at most max / 8 each, which cannot overflow to the other infinity. The 4 is a chosen limit: a
  // longer sum may be compensated, which gives NaN.
  Number special_sum(const Number& a, const Number& b) const {
    Number sum = special(a.value + b.value, a, b);
    if (sum.is_unbounded() || sum.is_nan()) return sum;
    for (const Number* x : {&a, &b}) {
      sum.count += x->is_finite() ? as_sum(*x).count : std::max(x->count, 1);
      if (sum.count > 4 ||
          (x->is_finite() && as_sum(*x).large + x->error > arith.working.max() / 8))
        return Number::unbounded();
    }
    return sum;
  }

  // With three factors, a kernel may multiply the finite two first, and underflow to 0 or overflow.
  static Number special_product(const Real& value, const Number& a, const Number& b) {
    Number product = special(value, a, b);
    if (product.is_unbounded() || product.is_nan()) return product;
    const bool signs_known = value == 0 || (a.error < a.magnitude() && b.error < b.magnitude());
    if (!signs_known || a.chain == Chain::product || b.chain == Chain::product)
      return Number::unbounded();
    return {value, 0, infinity, 1, 2, 0, Chain::product};
  }

  static Number as_sum(const Number& x) {
    if (x.chain == Chain::sum) return x;
    const bool zero = x.value == 0 && x.error == 0;
    return {x.value, x.error,      x.magnitude(), lowest_set_bit(x.magnitude()),
            1,       zero ? 0 : 1, Chain::sum,    true};
  }

  static Number as_product(const Number& x) {
    if (x.chain == Chain::product) return x;
    const double magnitude = x.value == 0 ? 1 : x.magnitude();
    return {x.value, x.error, std::max(magnitude + x.error, 1.0), std::min(magnitude, 1.0), 1};
  }

  // In some order, three or more factors may overflow. They may also underflow, by `tiny`, and then
  // be scaled up by at most `large`. Each factor of 2 is a chosen margin for rounding.
  Number in_any_order(Number product, double large, double small, std::int64_t factors) const {
    if (product.is_unbounded() || (factors > 2 && !(large <= arith.working.max() / 2)))
      return Number::unbounded();
    if (factors > 2 && small < 2 * arith.working.min_normal())
      product.error += 2 * arith.tiny * large;
    product.large = large;
    product.small = small;
    product.operands = factors;
    product.chain = Chain::product;
    return product;
  }
};

}  // namespace opsweep::reference
