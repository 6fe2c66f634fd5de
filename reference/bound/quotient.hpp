// Integer quotients and their remainders, by integer arithmetic on the operands' mantissas.
#pragma once

#include "reference/elementwise.hpp"

namespace opsweep::reference {

// a - b * trunc(a / b), which a double always holds. Both are finite, and b is not zero.
double exact_remainder(double a, double b);

// floor(a / b) or trunc(a / b), with the same operands.
template <class Real>
struct Quotient {
  Quotient(Step step, double a, double b, const Format& format, const Accuracy& accuracy)
      : divisor(b), truncated_remainder(exact_remainder(a, b)) {
    const bool negative = std::signbit(a) != std::signbit(b);
    const double rest = std::abs(truncated_remainder);
    // Exact while the quotient has no more bits than Real has to spare, which is past 2^p.
    const Real magnitude = (Real(std::abs(a)) - Real(rest)) / Real(std::abs(b));
    away = step == Step::floor && negative && rest != 0 ? 1 : 0;
    sign = negative ? -1 : 1;
    integer = (magnitude + Real(away)) * Real(sign);

    const double integer_magnitude = std::abs(static_cast<double>(integer));
    // Below 2^(p-3) an ULP is at most 1/8, so a division good to 2 ULP is off by well under 1/2,
    // and the sign of one fused remainder corrects it. The 3 is chosen to leave that room. A 16-bit
    // kernel divides in float, which has bits to spare up to the dtype's 2^p.
    in_exact_range = accuracy.exact_quotient || is_storage_only(format)
                         ? integer_magnitude <= two_to(format.precision)
                         : integer_magnitude < two_to(format.precision - 3);

    // The step in question is at the integer nearest to a / b. A kernel that misses it lands on the
    // other side, except at zero, where no rounding changes the sign.
    const double fraction = rest / std::abs(b);
    const bool just_past = fraction <= 0.5;
    const double estimate = std::abs(a / b);
    // A flushing kernel may lose the quotient, or the remainder on either side of the step.
    subnormal_inside = a != 0 && (estimate < format.min_normal() || format.is_subnormal(rest) ||
                                  format.is_subnormal(std::abs(b) - rest));
    if (!in_exact_range || (just_past ? fraction : 1 - fraction) > few * format.ulp(estimate))
      return;
    const int outer = step == Step::floor && negative ? 1 : 0;
    // The two candidates are magnitude + inner and the next integer.
    const int inner = (just_past ? -1 : 0) + outer;
    const int other = away == inner ? inner + 1 : inner;
    if (a == 0 || (other < 0 && magnitude == Real(0))) return;
    neighbour_away = other;
    neighbour = (magnitude + Real(other)) * Real(sign);
  }

  // a - b * integer, and a - b * neighbour.
  Real remainder() const { return remainder_at(away); }
  std::optional<Real> neighbour_remainder() const {
    return neighbour ? std::optional<Real>(remainder_at(neighbour_away)) : std::nullopt;
  }

  // How far off a kernel's integer quotient may be. Past the exact range, that is the 2 ULP of a
  // fast division, or 1 where those cross a step.
  double slack(const Format& format) const {
    return in_exact_range ? 0 : std::max(1.0, 2 * format.ulp(static_cast<double>(integer)));
  }

  Real integer;
  std::optional<Real> neighbour;  // where a / b is within a few ULP of an integer
  bool in_exact_range;
  bool subnormal_inside;

 private:
  // In ULP. A chosen margin: twice the error of a fast division.
  static constexpr double few = 4;

  Real remainder_at(int steps_away) const {
    return Real(truncated_remainder) - Real(divisor) * Real(steps_away * sign);
  }

  double divisor;
  double truncated_remainder;
  int sign;
  int away;  // how much further from zero `integer` is than trunc(a / b)
  int neighbour_away = 0;
};

// db of a remainder is -dy q, for the integer quotient q. In the exact range it is correctly
// rounded. Past it the bound is |dy| (slack + ULP(q) / 2) + 1 ULP. It is not judged where a / b
// would overflow or underflow.
template <class Real>
Term<Real> remainder_gradient(Step step, const Point<Real>& p) {
  if (!p.fit({approx(p.a) / approx(p.b)})) return p.not_judged();
  const Quotient<Real> q(step, p.given.a, p.given.b, p.format, p.accuracy);
  Term<Real> term = p.exactly(-p.dy * q.integer);
  term.subnormal_inside = q.subnormal_inside;
  if (q.neighbour) term.neighbour = -p.dy * *q.neighbour;
  if (!q.in_exact_range && !std::isnan(p.given.dy)) {
    // The slack counts from the rounded quotient, which is half an ULP further.
    const double rounding = p.format.ulp(static_cast<double>(q.integer)) / 2;
    term.ulps = 1;
    term.atol = std::abs(p.given.dy) * (q.slack(p.format) + rounding);
  }
  return term;
}

// "a / b = 150.9999969, so floor(a / b) is 150; ...", with as many digits as it takes to see why.
std::string explain_quotient(Step step, double a, double b, const Format& format,
                             const Accuracy& accuracy);
std::string explain_quotient(Step step, std::int64_t a, std::int64_t b);

// floor(a / b) for integers; b is not zero.
inline WideInt floor_quotient(WideInt a, WideInt b) {
  const WideInt truncated = a / b;
  return truncated * b != a && (a < 0) != (b < 0) ? truncated - 1 : truncated;
}

}  // namespace opsweep::reference
