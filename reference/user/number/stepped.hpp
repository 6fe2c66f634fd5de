// What an opsweep::Real holds. Floor, rounding and comparisons are discontinuous, and a kernel's
// rounding errors may put it on the other side of such a step. So each value is tracked for both.
#pragma once

#include "reference/user/number/functions.hpp"
#include "reference/user/number/loop_nest.hpp"

namespace opsweep::reference {

template <class Real>
struct Stepped {
  static constexpr std::uint32_t several = 1;

  TrackedValue<Real> exact;
  // The value across the step. After several steps, the exact value with a bound that spans them.
  TrackedValue<Real> other = {};
  IntegerQuotient quotient = {};  // the a / b that this is, or whose floor made its step
  std::uint32_t step = 0;         // 0 for none, or a hash: equal steps are crossed together
};

template <class Real>
class Steps : public Functions<Real> {
 public:
  using Number = TrackedValue<Real>;
  using Functions<Real>::Functions;
  using Functions<Real>::finished;

  Stepped<Real> apply(OpsweepOperation operation, const Stepped<Real>& a, const Stepped<Real>& b,
                      const Stepped<Real>& c) const {
    const Sides sides = evaluate(operation, a.exact, b.exact, c.exact);
    Stepped<Real> result{sides.exact};
    bool strict = true;
    for (const Stepped<Real>* operand : {&a, &b, &c}) {
      if (operand->step == 0) continue;
      const bool alone = result.step == 0 || result.step == operand->step;
      result.step = alone ? operand->step : Stepped<Real>::several;
      result.quotient = operand->quotient;
      strict = strict && operand->quotient.divisor != 0;
    }
    if (result.step == 0) return first_step(operation, a, b, sides);

    const auto alternative = [&](const Stepped<Real>& x) {
      if (x.step == 0) return x.exact;
      return x.step == result.step ? x.other : spanning(x.exact, x.other);
    };
    const Sides others = evaluate(operation, alternative(a), alternative(b), alternative(c));
    result.other = others.exact;
    if (sides.neighbour || others.neighbour) {
      result.other = spanning(result.exact, others.exact);
      for (const auto& neighbour : {sides.neighbour, others.neighbour}) {
        if (neighbour) result.other = spanning(result.other, *neighbour);
      }
      result.step = Stepped<Real>::several;
      strict = strict && !sides.neighbour;
    }
    if (!strict) result.quotient = {};
    return result;
  }

 private:
  struct Sides {
    Number exact;
    std::optional<Number> neighbour = {};
  };

  Stepped<Real> first_step(OpsweepOperation operation, const Stepped<Real>& a,
                           const Stepped<Real>& b, const Sides& sides) const {
    Stepped<Real> result{sides.exact};
    if (operation == opsweep_divide && finished(a.exact).error + finished(b.exact).error == 0)
      result.quotient = {a.exact.as_double(), b.exact.as_double()};
    if (operation == opsweep_negate) result.quotient = {-a.quotient.dividend, a.quotient.divisor};
    if (!sides.neighbour) return result;
    result.other = *sides.neighbour;
    const Bits mixed =
        (std::bit_cast<Bits>(a.exact.as_double()) * 3 + operation +
         std::bit_cast<Bits>(b.exact.as_double()) * 5 + std::bit_cast<Bits>(a.exact.error)) *
        0x9e3779b97f4a7c15;
    result.step = static_cast<std::uint32_t>(mixed >> 32) | 2;
    if (operation == opsweep_floor || operation == opsweep_trunc) {
      result.quotient = a.quotient;
      result.quotient.truncates = operation == opsweep_trunc;
    }
    return result;
  }

  // The value of `centre`, with a bound that takes in both.
  Number spanning(const Number& centre, const Number& far) const {
    const Number a = finished(centre, true);
    const Number b = finished(far, true);
    if (a.is_finite() && b.is_finite()) {
      const double distance = std::abs(static_cast<double>(a.value - b.value));
      return {a.value, std::max(a.error, distance + b.error)};
    }
    const bool alike = !a.is_unbounded() && !b.is_unbounded() && a.value == b.value;
    return alike || (a.is_nan() && b.is_nan()) ? a : Number::unbounded();
  }

  Sides evaluate(OpsweepOperation operation, const Number& a, const Number& b,
                 const Number& c) const {
    switch (operation) {
      case opsweep_add: return {this->add(a, b)};
      case opsweep_multiply: return {this->multiply(a, b)};
      case opsweep_divide: return {this->divide(a, b)};
      case opsweep_negate: return {this->negate(a)};
      case opsweep_pow: return {this->pow(a, b)};
      case opsweep_min:
      case opsweep_fmin: return {this->min(a, b, operation == opsweep_fmin)};
      case opsweep_less:
      case opsweep_less_equal:
      case opsweep_equal: return compare(operation, finished(a, true), finished(b, true));
      case opsweep_where: return choose(finished(a, true), b, c);
      case opsweep_floor:
      case opsweep_trunc:
      case opsweep_rint:
      case opsweep_round: return round_to_integer(operation, finished(a, true));
      case opsweep_anything: return {Number::unbounded()};
      default: return {this->unary(operation, a)};
    }
  }

  static Sides compare(OpsweepOperation operation, const Number& a, const Number& b) {
    if (a.is_unbounded() || b.is_unbounded()) return {Number::unbounded()};
    const bool holds = operation == opsweep_less    ? a.value < b.value
                       : operation == opsweep_equal ? a.value == b.value
                                                    : a.value <= b.value;
    const double doubt = a.error + b.error;
    const bool close = doubt > 0 && std::abs(static_cast<double>(a.value - b.value)) <= doubt;
    if (!close) return {{holds ? 1.0 : 0.0}};
    return {{holds ? 1.0 : 0.0}, Number{holds ? 0.0 : 1.0}};
  }

  Sides choose(const Number& condition, const Number& then, const Number& otherwise) const {
    if (condition.is_unbounded()) return {Number::unbounded()};
    const bool holds = !(condition.value == 0);
    const Number& chosen = holds ? then : otherwise;
    if (condition.error == 0 || !(condition.magnitude() <= condition.error)) return {chosen};
    return {chosen, holds ? otherwise : then};
  }

  static Real rounded_down(const Real& x) {
    const double near = std::floor(static_cast<double>(x));
    if (std::abs(near) < 0x1p52) return Real(near) > x ? near - 1 : near;
    return Real(near) + std::floor(static_cast<double>(x - Real(near)));
  }

  static Real integer_of(OpsweepOperation operation, const Real& x) {
    if (operation != opsweep_floor && x < 0) return -integer_of(operation, -x);
    const Real below = rounded_down(x);
    if (operation == opsweep_floor || operation == opsweep_trunc || x - below < 0.5) return below;
    const bool even = rounded_down(below / 2) * 2 == below;
    return operation == opsweep_rint && x - below == 0.5 && even ? below : below + 1;
  }

  static Sides round_to_integer(OpsweepOperation operation, const Number& x) {
    if (!x.is_finite()) return {x};
    const Real integer = integer_of(operation, x.value);
    // A chosen limit. With so large an error two steps may be in reach, so they count as error.
    if (x.error >= 0.25) return {{integer, x.error + 1}};
    // The margin must be large enough to change the value in the reference's own precision.
    const double margin = x.error == 0 ? 0 : std::max(x.error, x.magnitude() * own_roundoff);
    for (const double side : {-margin, margin}) {
      const Real neighbour = integer_of(operation, x.value + Real(side));
      if (!(neighbour == integer)) return {{integer}, Number{neighbour}};
    }
    return {{integer}};
  }

  static constexpr double own_roundoff = std::is_same_v<Real, double> ? 0x1p-51 : 0x1p-111;
};

}  // namespace opsweep::reference
